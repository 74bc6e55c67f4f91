import getpass
import re
import shlex
import shutil

import pytest

from slurm_cluster import SCONS
from support import KERNEL, MAIN, Project, need

ECHO = r"""
#include <stdio.h>
int main(int count, char** words) {
    for (int i = 1; i < count; i++) printf("<%s>\n", words[i]);
    return 0;
}
"""
AWKWARD = ["two words", "it's", '"q"', "100%j", "$HOME `id`;", "a\n#SBATCH --nodes=9", "", "\\"]
WAITS = "echo waiting; until [ -e go ]; do sleep 0.1; done; echo finished"


def script(project, body, name="job"):
    project.write({name: f"#!/bin/bash\n{body}\n"})
    (project / name).chmod(0o755)
    if not (project / "SConstruct").exists():
        project.sconstruct("")


def test_builds_submits_and_passes_arguments_as_text(slurm_project):
    slurm_project.write({"echo.c": ECHO})
    slurm_project.sconstruct("env.Program('build/echo', 'echo.c')\nenv.Command('x', [], 'false')")
    done = slurm_project.scons(
        "submit=build/echo", f"args={shlex.join(AWKWARD)}", MY_TOKEN="hunter2", SBATCH_WAIT=1
    )
    printed = "".join(f"<{word}>\n" for word in AWKWARD)
    assert done.stdout.endswith(printed)
    number = re.search(r"Job (\d+) completed on n[12]", done.stderr)[1]
    assert (slurm_project / f"build/echo-{number}.out").read_text() == printed
    kept = (slurm_project / f"build/echo-{number}.sbatch").read_text()
    assert "gres" not in kept and "hunter2" not in kept


def test_shows_the_queue_and_then_output_as_it_comes(slurm_project, cluster):
    script(slurm_project, WAITS)
    slurm_project.write({"job.log": "from an earlier job, which printed more\n"})
    scons = slurm_project.start(*SCONS, "submit=job", "sbatch=--hold", "output=job.log")
    cluster.run("scontrol", "release", scons.expect(r"Job (\d+) is pending .*JobHeldUser")[1])
    scons.expect(r"is running on n\d.\nwaiting\n")
    (slurm_project / "go").touch()
    assert re.search(r"waiting\nfinished\nscons: Job \d+ completed", scons.finish(0))
    assert "earlier" not in scons.text


def test_command_line_beats_sconstruct_beats_shell(slurm_project):
    script(slurm_project, "echo $SLURM_{JOB_PARTITION,JOB_ACCOUNT,CPUS_PER_TASK,PROCID} $TUNE $1")
    slurm_project.sconstruct("""
        env['ENV']['TUNE'] = 'tuned'
        env.Replace(SLURM_PARTITION='a100', SLURM_ACCOUNT='ours', SLURM_TASKS=2, SLURM_CPUS=1,
                    SLURM_SBATCH='-t 7 --comment "a b"', SLURM_ARGS=['$$CC $CC $HOME'])
    """)
    done = slurm_project.scons(
        "submit=job", "partition=h100", "slurm_cpus=2", "cpus=9", SBATCH_ACCOUNT="shells"
    )
    expected = [f"h100 ours 2 {task} tuned $CC gcc $HOME" for task in (0, 1)]
    assert sorted(done.stdout.splitlines()) == expected
    assert slurm_project.cluster.jobs("%l %k")[-1] == "7:00 a b"


def test_awkward_folders_and_names_stay_text(slurm_project):
    name = "a \"b\" 'c' #d %j $e [f]"
    slurm_project.path /= name
    script(slurm_project, 'echo "$PWD|$SLURM_JOB_NAME"', name="my %x job")
    done = slurm_project.scons("submit=my %x job", f"name={name}\\")
    assert done.stdout == f"{slurm_project.path}|{name}\\\n"
    slurm_project.scons("submit=my %x job", "output=new %j/100%.txt")
    assert (slurm_project / "new %j/100%.txt").read_text().endswith("|my %x job\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["name=a\n#SBATCH --nodes=2"], "no line break"),
        (["output=a\\b"], "backslash"),
        (["output=job"], "would overwrite job"),
        (["output=job/x"], "cannot be written"),
        (["script=job"], "not a job script that scons wrote"),
        (["args='open"], "no closing quotation"),
        (["sbatch=--wrap=id"], "--wrap cannot be used"),
        (["slurm_tme=5"], "Did you mean slurm_time"),
        (["partition=h10"], "Did you mean h100"),
        (["gres=gpu:9"], "Slurm did not take the job: .*configuration is not available"),
    ],
)
def test_bad_requests_queue_nothing(slurm_project, cluster, words, message):
    script(slurm_project, "true")
    assert re.search(message, slurm_project.scons("submit=job", *words, status=2).text, re.DOTALL)
    assert (slurm_project / "job").read_text() == "#!/bin/bash\ntrue\n"
    assert not cluster.jobs(states="pending,running")


def test_without_slurm_there_is_only_the_script(project):
    script(project, "true")
    assert "sbatch is not on PATH" in project.scons("submit=job", PATH="/none", status=2).text
    words = ("script=-", "time=5", "ntasks=3", "gres=none")
    text = project.scons("submit=job", *words, PATH="/none").stdout
    assert "--gres" not in text
    assert "\n#SBATCH --ntasks=3\n" in text and "\nexec srun " in text
    assert text.startswith("#!/bin/bash\n") and "\n#SBATCH --time=5\n" in text


def test_a_kept_script_loads_the_modules_of_the_build(slurm_project, cluster):
    slurm_project.write(
        {
            "modules/greeter/2.lua": 'setenv("GREETING", "hello from 2")',
            "modules/greeter/3.lua": 'setenv("GREETING", "hello from 3")',
            "m.c": '#include <stdlib.h>\nint main() { return system("echo $GREETING"); }',
        }
    )
    slurm_project.sconstruct("""
        env.Clone(MODULES='greeter/2').Program('greet', 'm.c', SLURM_OUTPUT='greet.log')
    """)
    before = cluster.jobs()
    lmod = need("/usr/share/lmod/lmod/libexec/lmod")
    slurm_project.scons(
        "submit=greet", "script=keep.sh", LMOD_CMD=lmod, MODULEPATH=slurm_project / "modules"
    )
    assert cluster.jobs() == before
    cluster.run("sbatch", slurm_project / "keep.sh")
    cluster.wait_for_state("COMPLETED")
    assert (slurm_project / "greet.log").read_text() == "hello from 2\n"


def test_without_waiting(slurm_project, cluster):
    script(slurm_project, WAITS)
    number = re.search(r"scancel (\d+)", slurm_project.scons("submit=job", "wait=no").text)[1]
    assert cluster.jobs(states="pending,running") == [number]


def test_a_queued_job_never_runs_a_later_build(slurm_project, cluster):
    def build(main, library):
        text = f'int part(void), printf(const char*, ...);\nint main() {{ printf("{main} %d", part()); }}'
        slurm_project.write({"main.c": text, "part.c": f"int part(void) {{ return {library}; }}"})
        slurm_project.scons()

    def queue():
        said = slurm_project.scons("submit=it's app", "wait=no", "sbatch=--hold").text
        return re.search(r"scancel (\d+)", said)[1]

    def output(number, state):
        cluster.run("scontrol", "release", number)
        cluster.wait_for_state(state)
        return (slurm_project / f"it's app-{number}.out").read_text()

    slurm_project.sconstruct("""
        env.SharedLibrary('part.c')
        env.Program("it's app", 'main.c', LIBS='part', LIBPATH='.', RPATH=Literal('\\\\$$ORIGIN'))
    """)
    build("first", 1)
    number = queue()
    build("second", 1)
    assert output(number, "COMPLETED") == "first 1"
    number = queue()
    build("second", 2)
    assert "libpart.so has changed since this job was submitted" in output(number, "FAILED")

    scons = slurm_project.start(*SCONS, "submit=it's app", "sbatch=--hold")
    number = scons.expect(r"Job (\d+) is pending")[1]
    build("third", 2)
    cluster.run("scontrol", "release", number)
    assert "it's app has changed" in scons.finish(2)


def test_an_array_fails_if_any_task_does(slurm_project):
    script(slurm_project, "echo task $SLURM_ARRAY_TASK_ID; exit $((SLURM_ARRAY_TASK_ID == 2))")
    done = slurm_project.scons("submit=job", "sbatch=--array=1-3", status=2)
    assert sorted(done.stdout.splitlines()) == ["task 1", "task 2", "task 3"]
    assert "exit status 1" in done.stderr


@pytest.mark.parametrize(
    ("body", "cause"),
    [("echo oops >&2; exit 7", "oops.*exit status 7"), ("kill -9 $$", "signal 9, Killed")],
)
def test_a_program_that_fails(slurm_project, body, cause):
    script(slurm_project, body)
    assert re.search(cause, slurm_project.scons("submit=job", status=2).text, re.DOTALL)


@pytest.mark.parametrize(
    ("words", "state", "cause"),
    [
        (["sbatch=--begin=now+1hour"], "pending", "was cancelled while pending"),
        ([], "running", "was cancelled on n"),
    ],
)
def test_cancelled(slurm_project, cluster, words, state, cause):
    script(slurm_project, WAITS)
    scons = slurm_project.start(*SCONS, "submit=job", *words)
    cluster.run("scancel", scons.expect(rf"Job (\d+) is {state}")[1])
    assert cause in scons.finish(2)


def test_a_job_that_cannot_open_its_output(slurm_project, cluster):
    script(slurm_project, "true")
    scons = slurm_project.start(*SCONS, "submit=job", "sbatch=--hold", "output=logs/job.log")
    number = scons.expect(r"Job (\d+) is pending")[1]
    (slurm_project / "logs").rmdir()
    (slurm_project / "logs").touch()
    cluster.run("scontrol", "release", number)
    assert "must be able to write its output file" in scons.finish(2)


def test_lost_node(slurm_project, cluster):
    script(slurm_project, WAITS)
    scons = slurm_project.start(*SCONS, "submit=job", "partition=h100")
    scons.expect("waiting")
    cluster.set_down("n2")
    assert re.search(r"lost its node.*\(NODE_FAIL\)", scons.finish(2))


def test_time_limit(slurm_project, cluster):
    """Slurm looks for jobs past their limit every 30 s, and takes no limit under a minute."""
    script(slurm_project, WAITS)
    scons = slurm_project.start(*SCONS, "submit=job", "time=5")
    number = scons.expect(r"Job (\d+) is running")[1]
    cluster.run("scontrol", "update", f"JobId={number}", "EndTime=now+1")
    assert re.search(r"reached its time limit.*TIMEOUT.*\n.*time=", scons.finish(2))


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["time=2:00:00"], "Partition(TimeLimit|Config)"),
        (["time=2:00:00", "wait=no"], "Partition(TimeLimit|Config)"),
        (["partition=a100", "nodes=2"], "Partition(NodeLimit|Config)|configuration is not"),
        (["partition=h100"], "nodes are down"),
    ],
)
def test_a_job_that_can_never_start(slurm_project, cluster, words, reason):
    script(slurm_project, "true")
    cluster.set_down("n2")
    text = slurm_project.scons("submit=job", *words, status=2).text
    assert re.search(f"(?s)(cannot start|did not take).*({reason})", text)
    assert not cluster.jobs(states="pending,running")


@pytest.mark.parametrize("state", [[], ["State=SpecialExit"]])
def test_a_job_that_is_requeued_and_held(slurm_project, cluster, state):
    script(slurm_project, WAITS)
    scons = slurm_project.start(*SCONS, "submit=job", "sbatch=--requeue")
    cluster.run("scontrol", "requeuehold", *state, scons.expect(r"Job (\d+) is running")[1])
    assert re.search("cannot start.*\n.*requeued and held", scons.finish(2))
    assert cluster.jobs("%T")[-1] == "CANCELLED"


def test_a_job_whose_reservation_has_ended(slurm_project, cluster):
    """Slurm deletes a reservation that has a job only after its end, and looks every 30 s."""
    script(slurm_project, "true")
    name, user = "ReservationName=course", f"Users={getpass.getuser()}"
    cluster.run("scontrol", "create", name, user, "StartTime=now", "Duration=9", "Nodes=n2")
    scons = slurm_project.start(*SCONS, "submit=job", "sbatch=--reservation=course -b now+1hour")
    scons.expect("is pending")
    cluster.run("scontrol", "update", name, "EndTime=now+2")
    assert re.search("cannot start.*Reservation.*\n.*scontrol show reservation", scons.finish(2))
    assert cluster.jobs("%T")[-1] == "CANCELLED"


def test_a_suspended_job_is_waited_for(slurm_project, cluster):
    """Like a held one, it has priority 0."""
    script(slurm_project, WAITS)
    scons = slurm_project.start(*SCONS, "submit=job")
    number = scons.expect(r"(?s)Job (\d+) is running.*waiting")[1]
    cluster.run("scontrol", "suspend", number)
    scons.expect("is suspended")
    cluster.run("scontrol", "resume", number)
    (slurm_project / "go").touch()
    assert "finished" in scons.finish(0)


def test_a_job_for_more_nodes_than_are_up_may_stay_queued(slurm_project, cluster):
    script(slurm_project, "true")
    cluster.set_down("n2")
    assert "nodes are down" in slurm_project.scons("submit=job", "nodes=2", status=2).text
    slurm_project.scons("submit=job", "nodes=2", "wait=no")
    cluster.run("scontrol", "update", "NodeName=n2", "State=resume")
    cluster.wait_for_state("COMPLETED")


def test_ctrl_c_cancels_our_jobs_and_no_others(slurm_project, cluster):
    script(slurm_project, WAITS)
    shutil.copy(slurm_project / "job", slurm_project / "second")
    other = cluster.run("sbatch", "--parsable", "--job-name=job", "--wrap=sleep 100")
    scons = slurm_project.start(*SCONS, "-j2", "submit=job", "submit=second")
    scons.expect(r"(?s)waiting.*waiting")
    scons.ctrl_c()
    assert scons.finish(2).count("is cancelled") == 2
    assert cluster.jobs(states="pending,running") == [other]


def test_a_job_outlasts_a_controller_that_stops_answering(slurm_project, cluster):
    script(slurm_project, WAITS)
    conf = (cluster.folder / "slurm.conf").read_text()
    slurm_project.write({"slurm.conf": conf})
    slurm_project.environ["SLURM_CONF"] = str(slurm_project / "slurm.conf")
    scons = slurm_project.start(*SCONS, "submit=job")
    scons.expect("waiting")
    slurm_project.write({"slurm.conf": conf.replace("17000", "17999") + "MessageTimeout=1\n"})
    scons.expect("Slurm does not answer")
    slurm_project.write({"slurm.conf": conf, "go": ""})
    assert "finished" in scons.finish(0)


@pytest.fixture(scope="module")
def for_a100(tmp_path_factory, shared_cache):
    """Programs with machine code for sm_80 and no PTX: in itself, and in a shared library."""
    project = Project(tmp_path_factory.mktemp("a100") / "project", shared_cache)
    tell = '#include <stdlib.h>\nint main() { return system("echo gpu=$CUDA_VISIBLE_DEVICES"); }'
    project.write({"k.cu": KERNEL, "tell.c": tell})
    project.sconstruct("""
        kernel, main = env.SharedObject('k.cu'), env.Object('tell.c')
        env.Program('whole', [main, kernel])
        env.SharedLibrary('k', kernel)
        env.Program('split', main, LIBS='k', LIBPATH='.', LINKFLAGS='-Wl,--no-as-needed',
                    RPATH=Literal('\\\\$$ORIGIN'))
    """)
    project.scons("gpu_archs=80-real")
    return project


@pytest.fixture
def gpu_project(slurm_project, for_a100):
    for name in ("whole", "split", "libk.so"):
        shutil.copy(for_a100 / name, slurm_project / name)
    slurm_project.sconstruct("")
    return slurm_project


@pytest.mark.parametrize("word", ["partition=a100", "gres=gpu:a100:1", "sbatch=-C milan"])
def test_gpu_code_gets_a_gpu(gpu_project, word):
    assert gpu_project.scons("submit=whole", word).stdout == "gpu=0\n"


def test_code_that_does_not_fit_the_gpus_is_refused(gpu_project, cluster):
    before = cluster.jobs()
    text = gpu_project.scons("submit=whole", SBATCH_PARTITION="h100", status=2).text
    assert "cannot run on the h100 GPUs (sm_90)" in text and "gpu_archs=90\n" in text
    text = gpu_project.scons("submit=split", status=2).text
    assert "libk.so has only" in text and "gpu_archs=80,90" in text and "gres=gpu:a100:1" in text
    assert cluster.jobs() == before
    assert gpu_project.scons("submit=whole", "gres=none").stdout == "gpu=\n"


def test_gpu_code_behind_another_library_gets_a_gpu(gpu_project):
    """Only NVIDIA's own libraries are taken for the GPU's by their names."""
    gpu_project.write({"main.c": MAIN, "accel.c": "int accel;"})
    gpu_project.sconstruct("""
        env.Replace(LIBPATH='.', LINKFLAGS='-Wl,--no-as-needed', RPATH=Dir('.').abspath)
        env.SharedLibrary('middle', 'accel.c', LIBS='k')
        env.SharedLibrary('accel', 'accel.c')
        env.Program('far', 'main.c', LIBS='middle')
        env.Program('plain', 'main.c', LIBS='accel')
    """)
    assert "--gres=gpu:1" in gpu_project.scons("submit=far", "partition=a100", "script=-").stdout
    assert "--gres" not in gpu_project.scons("submit=plain", "script=-").stdout


def test_a_share_of_a_gpu_is_a_request_for_one(gpu_project):
    """The partition's H100 has no MPS, so the program needs no code for it."""
    assert gpu_project.scons("submit=whole", "gres=mps:50").stdout == "gpu=0\n"


@pytest.mark.parametrize(
    ("row", "unchecked"),
    [
        ("gpu:z900:4|(null)", "the z900 GPUs of partition all"),
        ("gpu:4|rome", "the GPUs of partition all"),
        ("(null)|rome", "the GPUs of partition all"),
        ("gpu:pascal:4|(null)", "the pascal GPUs of partition all"),
        ("gpu:ampere:4|(null)", None),
        ("gpu:a100l:4|(null)", None),
    ],
)
def test_gpus_that_cannot_be_checked_are_named(gpu_project, row, unchecked):
    script(gpu_project, f"echo 'all*|{row}'", name="bin/sinfo")
    path = f"{gpu_project / 'bin'}:{gpu_project.environ['PATH']}"
    gpu_project.sconstruct(f"env['ENV']['PATH'] = {path!r}")
    said = gpu_project.scons("submit=whole", "script=-").stderr
    assert re.findall("architecture of (.*), so whole may", said) == [unchecked] * bool(unchecked)


def test_a_job_goes_on_when_its_reader_has_left(slurm_project):
    script(slurm_project, "seq 200000")
    pipeline = f"set -o pipefail; {shlex.join(SCONS)} submit=job | head -1"
    done = slurm_project.run("bash", "-c", pipeline)
    assert done.stdout == "1\n" and "completed" in done.stderr
