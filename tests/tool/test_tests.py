"""env.Test and `scons test`."""

import re
import shlex
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from slurm_cluster import SCONS, Background, wait_for
from support import KERNEL, MAIN

AWKWARD = ["two words", "it's", "$HOME `id`;", ""]
ECHO = 'printf "<%s>" "$@" >words'
WITH_LIBRARY = {"f.c": "int f() { return 0; }", "m.c": "int f(); int main() { return f(); }"}
# Its child ignores SIGTERM.
HANGS = "(trap '' TERM; exec sleep 100) & echo $! >pid; echo so far; wait"


def scripts(project, **bodies):
    for name, body in bodies.items():
        project.write({name: f"#!/bin/bash\n{body}\n"})
        (project / name).chmod(0o755)


def on_path(project, name, body):
    scripts(project, **{f"bin/{name}": body})
    project.environ["PATH"] = f"{project / 'bin'}:{project.environ['PATH']}"


def with_gpus(project, count):
    on_path(project, "nvidia-smi", "echo 'NVIDIA H100, 9.0, 580.1'\n" * count)


def last_line(done):
    return done.stdout.splitlines()[-1]


def has_ended(project):
    try:
        return ") Z " in Path(f"/proc/{(project / 'pid').read_text().strip()}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("jobs", ["-j1", "-j3"])
def test_goes_on_after_failures_and_reports_them(project, jobs):
    project.write({"broken.c": "!", "good.c": MAIN, "check.py": "print('quiet')"})
    scripts(project, bad="echo why >&2; exit 3", crash="kill -SEGV $$", skip="exit 77")
    project.sconstruct("""
        for program in (env.Program('broken.c'), 'bad', 'crash', 'skip', 'absent', 'check.py'):
            env.Test(program)
        env.Test(env.Program('good.c'))
    """)
    done = project.scons("test", jobs, "junit=out dir/r.xml", status=2)
    assert last_line(done) == "2 passed, 4 failed, 1 skipped"
    assert "bad (exit status 3)\nwhy\n" in done.stdout and "quiet" not in done.text
    assert "crash (killed: Segmentation fault)" in done.stdout
    suite = ElementTree.parse(project / "out dir/r.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["7", "4", "1"]
    assert "not built" in suite.find("testcase[@name='broken']/failure").get("message")
    assert suite.findtext("testcase[@name='check.py']/system-out") == "quiet\n"


def test_runs_only_when_asked_and_then_every_time(project):
    project.write({"a.c": '#include <stdlib.h>\nint main() { return system("echo >>ran"); }'})
    project.sconstruct("env.Alias('check', env.Test(env.Program('a.c')))")
    assert "Testing a: a" in project.scons("-n", "test", "junit=r.xml").stdout
    assert "passed" not in project.scons().text
    project.scons("-q")
    project.scons("-q", "test", status=1)
    assert not (project / "ran").exists() and not (project / "r.xml").exists()
    for word in ("test", "check"):
        assert last_line(project.scons(word)) == "1 passed"
    project.scons("-c", "test")
    assert (project / "ran").read_text() == "\n\n" and not (project / "a").exists()


def test_a_program_may_be_named_test(project):
    project.write({"test.c": MAIN})
    project.sconstruct("env.Test('/bin/true'); env.Test(env.Program('test', 'test.c'))")
    assert "passed" not in project.scons("./test").text and (project / "test").exists()
    assert last_line(project.scons("test")) == "2 passed"


def test_a_folder_and_an_alias_may_be_named_test(project):
    project.write(
        {
            "test/SConscript": "Import('env'); env.Test('check.py', [File('in.txt')])",
            "test/check.py": "import sys; assert open(sys.argv[1]).read() == 'data'",
            "test/in.txt": "data",
        }
    )
    project.sconstruct("""
        SConscript('test/SConscript', 'env', variant_dir='build', duplicate=False)
        env.Alias('test', env.Command('own', [], 'touch $TARGET'))
    """)
    assert last_line(project.scons("-u", "test", cwd="test")) == "1 passed"
    assert (project / "own").exists()


def test_names_and_arguments(project):
    scripts(project, **{"my echo": ECHO})
    project.sconstruct(f"env.Test('my echo'); env.Test('my echo', {AWKWARD}); env.Test('absent')")
    assert last_line(project.scons("test:my echo-2", "args='and more'")) == "1 passed"
    assert (project / "words").read_text() == "".join(f"<{w}>" for w in [*AWKWARD, "and more"])
    assert last_line(project.scons("test:my*")) == "2 passed"
    assert "Did you mean absent?" in project.scons("test:absnt", status=2).text


@pytest.mark.parametrize(
    ("call", "word", "message"),
    [
        ("", "-s", "needs one program"),
        ("'a', gpu=1", "-s", "Did you mean gpus?"),
        ("'a', gpus='all'", "-s", "a number of GPUs"),
        ("'a'", "timeout=soon", "Give it in seconds"),
        ("'a'", "junit=SConstruct", "is not a JUnit report"),
        ("'a'", "junit=.", "cannot be written"),
        ("'a'", "nodes=2", "submit=test"),
    ],
)
def test_bad_input(project, call, word, message):
    project.sconstruct(f"env.Test({call})")
    assert message in project.scons("test", word, status=2).text


def test_time_limit_kills_the_whole_group(project):
    scripts(project, hangs=HANGS)
    project.sconstruct("env.Test('hangs', timeout=1)")
    assert re.search(r"after 1 s.*\nso far", project.scons("test", status=2).stdout)
    wait_for(lambda: has_ended(project), "the test's child to end", 5)
    assert "after 0.2 s" in project.scons("test", "timeout=0.2", status=2).stdout


def test_ctrl_c_kills_the_whole_group(project):
    scripts(project, hangs=HANGS)
    project.sconstruct("env.Test('/bin/true'); env.Test('hangs'); env.Test('/bin/false')")
    scons = Background([*SCONS, "test"], project.path, project.environ)
    wait_for(lambda: (project / "pid").exists() and (project / "pid").read_text(), "the test")
    scons.send_signal(signal.SIGINT)
    assert "1 passed, 2 not run" in scons.finish(2)
    wait_for(lambda: has_ended(project), "the test's child to end", 5)


def test_binary_and_long_output(project):
    scripts(project, noisy=r"printf 'first\0\377\033[31m<]]>&'; seq 500000; exit 1")
    project.sconstruct("env.Test('noisy', name='a/<b>')")
    done = project.scons("test", "junit=r.xml", status=2)
    kept = ElementTree.parse(project / "r.xml").findtext(".//system-out")
    assert kept.startswith(r"first\x00\xff<]]>&") and kept.endswith("\n500000\n")
    assert kept in done.stdout and kept.count("\n") == 201
    assert Path(re.search(r"See (.*)\]", kept)[1]).stat().st_size > 3_000_000


@pytest.mark.parametrize("count", [1, 2])
def test_no_two_tests_have_one_gpu(project, count):
    with_gpus(project, count)
    scripts(project, hog="d=gpu$CUDA_VISIBLE_DEVICES; mkdir $d && sleep 0.3 && mv $d $d.$1")
    project.sconstruct("for n in 'abcd': env.Test('hog', n)")
    assert last_line(project.scons("test", "-j4")) == "4 passed"
    assert len({path.stem for path in project.path.glob("gpu*")}) == count


def test_tests_without_a_gpu_run_side_by_side(project):
    with_gpus(project, 1)
    scripts(project, meet="touch $1; until [ -e $2 ]; do sleep 0.05; done")
    project.sconstruct("env.Test('meet', 'a b', gpus=0); env.Test('meet', 'b a')")
    assert last_line(project.scons("test", "-j2", "timeout=20")) == "2 passed"


def test_skips_without_enough_gpus(project):
    with_gpus(project, 2)
    project.sconstruct("for n in (None, 1, 2, 3): env.Test('/bin/true', gpus=n)")
    assert last_line(project.scons("test")) == "3 passed, 1 skipped"
    assert last_line(project.scons("test", CUDA_VISIBLE_DEVICES="1")) == "2 passed, 2 skipped"
    assert last_line(project.scons("test", CUDA_VISIBLE_DEVICES="-1")) == "1 passed, 3 skipped"


def test_compute_sanitizer(project):
    # Like the real one, it reports an error in its exit status only if it is told to.
    on_path(project, "compute-sanitizer", 'echo "invalid write: $*"; [ "$2" != 1 ]')
    project.write({"gpu.cu": KERNEL + MAIN, "cpu.c": MAIN})
    project.sconstruct("env.Test(env.Program('gpu.cu')); env.Test(env.Program('cpu.c'))")
    done = project.scons("test", "launcher=compute-sanitizer --tool racecheck", status=2)
    assert last_line(done) == "1 passed, 1 failed"
    assert f"write: --error-exitcode 1 --tool racecheck {project / 'gpu'}\n" in done.stdout
    project.scons("run=gpu", "launcher=env compute-sanitizer", status=2)
    done = project.scons("run=gpu", "launcher=compute-sanitizer --error-exitcode=0")
    assert done.stdout.count("--error-exitcode") == 1


def test_as_slurm_jobs(slurm_project):
    project = slurm_project
    scripts(project, echo=ECHO, bad="echo rank $SLURM_PROCID; exit 3", skip="exit 77")
    project.write(WITH_LIBRARY)
    project.write({"gpu.py": "import os; assert os.environ['SLURM_JOB_GPUS']"})
    project.sconstruct(f"""
        env.Test('echo', {AWKWARD}, gpus=0, name='100% echo')
        env.Test('bad', gpus=0, SLURM_TASKS=2)
        env.Test('skip', gpus=0)
        env.Test('gpu.py', gpus=1)
        env.SharedLibrary('lib/f', 'f.c')
        env.Test(env.Program('m.c', LIBS=['f'], LIBPATH=['lib']), SLURM_LAUNCHER='none')
        env.Test('/bin/sleep', '100', gpus=0, timeout=1)
    """)
    done = project.scons("submit=test", "-j5", "partition=a100", status=2)
    assert last_line(done) == "3 passed, 2 failed, 1 skipped", done.text
    assert "exit status 3 on n1" in done.stdout and "\nrank " in done.stdout
    assert "sleep (timed out after 1 s" in done.stdout
    assert (project / "words").read_text() == "".join(f"<{word}>" for word in AWKWARD)
    assert "Leave it out" in project.scons("submit=test:skip", "wait=no", status=2).text


def test_loads_the_projects_shared_library(project):
    project.write(WITH_LIBRARY)
    project.sconstruct("""
        env.SharedLibrary('my lib/f', 'f.c')
        env.Test(env.Program('m.c', LIBS=['f'], LIBPATH=['my lib']))
    """)
    for _ in ("built", "up to date"):
        assert last_line(project.scons("test")) == "1 passed"
    project.write({"f.c": "int f() { return 5; }"})
    assert "exit status 5" in project.scons("test", status=2).stdout


def test_submit_names_a_program_where_there_are_no_tests(slurm_project):
    project = slurm_project
    scripts(project, test="true")
    project.sconstruct("")
    script = project.scons("submit=test", "script=-").stdout
    assert f"exec {shlex.quote(str(project / 'test'))}\n" in script


def test_a_target_may_depend_on_a_test(project):
    scripts(project, check="[ -e good ]")
    project.sconstruct("env.Depends(env.Command('out', [], 'touch $TARGET'), env.Test('check'))")
    assert last_line(project.scons(status=2)) == "0 passed, 1 failed"
    assert not (project / "out").exists()
    (project / "good").touch()
    assert last_line(project.scons()) == "1 passed" and (project / "out").exists()


def test_the_typed_launcher_goes_inside_the_tests_own(project):
    scripts(project, who="echo $A$B >who.txt")
    project.sconstruct("env.Test('who', launcher='env A=own B=own')")
    for launcher, expected in [("", "ownown"), ("env B=typed", "owntyped"), ("none", "")]:
        project.scons("test", f"launcher={launcher}")
        assert (project / "who.txt").read_text() == f"{expected}\n"
