import re

import pytest

from slurm_cluster import SCONS, wait_for
from support import KERNEL, MAIN, need

SALLOC = ("salloc", "--quiet", "--nodes=2", "--ntasks-per-node=2", "--no-kill", "--gres=gpu:1")
BIG = "// Enough text to be worth a step.\n" * 200
# Notes where it runs. A command's own environment does not say, but that of the worker does.
COMPILER = r"""#!/bin/bash
[[ " $* " = *" -c "* ]] || exec gcc "$@"
node=$(tr '\0' '\n' < /proc/$PPID/environ | sed -n 's/^SLURMD_NODENAME=//p')
step=$(tr '\0' '\n' < /proc/$PPID/environ | sed -n 's/^SLURM_STEP_ID=//p')
echo "+ ${node:=login} ${step:--} ${*: -1}" >> log
. ./hook
gcc "$@"; status=$?
echo "- $node" >> log
exit $status
"""


def sources(project, count, hook="", text=BIG):
    project.write({f"f{n}.c": f"{text}int f{n}(void) {{ return {n}; }}\n" for n in range(count)})
    project.write({"cc": COMPILER, "hook": hook, "main.c": MAIN, "log": ""})
    (project / "cc").chmod(0o755)
    project.sconstruct("env.Program('app', Glob('*.c'), CC='./cc', CCFLAGS='-g')")


def log(project):
    return [line.split() for line in (project / "log").read_text().splitlines()]


def started(project):
    return [row[1:] for row in log(project) if row[0] == "+"]


def most_at_once(project, nodes):
    counts = [0]
    for sign, node, *_ in log(project):
        counts.append(counts[-1] + int(f"{sign}1") * (node in nodes))
    return max(counts)


def distribute(project, *words, **options):
    return project.run(*SALLOC, *SCONS, "distribute=slurm", *words, **options)


def objects(project):
    return {path.name: path.read_bytes() for path in project.path.glob("*.o")}


@pytest.mark.parametrize(("words", "limit"), [([], 4), (["-j3"], 3), (["-j64"], 64)])
def test_work_lands_on_both_nodes_in_one_step_each_within_the_limits(slurm_project, words, limit):
    meet = 'until [ $node = login ] || grep -q " n1" log && grep -q " n2" log; do sleep 0.05; done'
    sources(slurm_project, 10, hook=f"{meet}; sleep 0.2")
    distribute(slurm_project, *words)
    remote = [row for row in started(slurm_project) if row[2] != "main.c"]
    assert len(remote) == 10 and {row[0] for row in remote} == {"n1", "n2"}
    assert len({row[1] for row in remote}) == 2
    assert most_at_once(slurm_project, {"n1", "n2", "login"}) <= limit
    assert most_at_once(slurm_project, {"n1"}) <= 2 and most_at_once(slurm_project, {"n2"}) <= 2


def test_small_work_stays_local(slurm_project):
    sources(slurm_project, 0)
    distribute(slurm_project)
    assert started(slurm_project) == [["login", "-", "main.c"]]


def test_from_a_batch_job_the_own_node_is_not_overfilled(slurm_project, cluster):
    sources(slurm_project, 6, hook="sleep 0.2")
    slurm_project.write({f"small{n}.c": f"int small{n};" for n in range(4)})
    slurm_project.write({"build": f"#!/bin/sh\n{' '.join(SCONS)} -j8 distribute=slurm\n"})
    slurm_project.run("sbatch", "--nodes=2", "--ntasks=2", "--mem=500", "build")
    cluster.wait_for_state("COMPLETED")
    assert most_at_once(slurm_project, {"n1", "login"}) == 1
    assert "n2" in {row[0] for row in started(slurm_project)}


def test_same_bytes_and_same_cache_as_a_local_build(slurm_project, tmp_path):
    need("gfortran")
    slurm_project.write(
        {
            "k.cu": KERNEL + "void warn() { int unused; }\n",
            "main.cpp": MAIN,
            "c.c": BIG + "int c;",
            "m.f90": BIG.replace("//", "!") + "module m\ninteger :: i\nend module\n",
            "u.f90": BIG.replace("//", "!") + "subroutine u\nuse m\ni = 1\nend\n",
        }
    )
    slurm_project.sconstruct("""
        env.Append(CCFLAGS='-g -march=native')
        for name in 'k.cu main.cpp c.c m.f90 u.f90'.split():
            env.Object(name)
    """)
    cache = {"SCONS_ACCEL_CACHE": tmp_path / "cache"}
    text = distribute(slurm_project, **cache).text
    assert text.count('"unused" was declared') == 1 and "redone" not in text
    remote = objects(slurm_project)
    entries = set((tmp_path / "cache/stages").glob("*/*"))
    for options in (cache, {"SCONS_ACCEL_CACHE": "off"}):
        slurm_project.scons("-c")
        slurm_project.scons("-j2", **options)
        assert len(remote) == 5 and objects(slurm_project) == remote
    assert entries and set((tmp_path / "cache/stages").glob("*/*")) == entries


def test_a_repaired_openacc_file_is_compiled_on_a_node(slurm_project):
    loop = "#pragma acc kernels\nfor (int i = 0; i < 9; i++) p[i] = i;"
    slurm_project.write({"a.cpp": f"#include <cstdio>\nvoid fill(int* p) {{\n{loop}\n}}"})
    slurm_project.sconstruct("env.Object('a.cpp')")
    text = distribute(slurm_project).text
    assert "repair:" in text and "redone" not in text


def test_nodes_read_the_caches_that_are_named(slurm_project, tmp_path):
    slurm_project.write({"k.cu": KERNEL})
    slurm_project.sconstruct("env.Object('k.cu')")
    slurm_project.scons(SCONS_ACCEL_CACHE=tmp_path / "theirs")
    slurm_project.scons("-c")
    caches = {"SCONS_ACCEL_CACHE": tmp_path / "mine", "SCONS_ACCEL_CACHE_READ": tmp_path / "theirs"}
    assert "redone" not in distribute(slurm_project, **caches).text
    totals = slurm_project.cli("cache", **caches).text
    assert "Misses   0\n" in totals and "Hits     0\n" not in totals


@pytest.mark.parametrize("how", ["node", "step"])
def test_a_lost_nodes_work_is_redone(slurm_project, cluster, how):
    sources(slurm_project, 6, hook="[ $node != n2 ] || sleep 200")
    scons = slurm_project.start(*SALLOC, *SCONS, "distribute=slurm")
    stuck = wait_for(lambda: [row for row in started(slurm_project) if row[0] == "n2"], "n2")[0]
    if how == "node":
        cluster.set_down("n2")
    else:
        cluster.run("scancel", "--signal=KILL", f"{cluster.jobs()[-1]}.{stuck[1]}")
    assert "Node n2 is lost" in scons.finish(0)
    assert [row[0] for row in started(slurm_project) if row[2] == stuck[2]] == ["n2", "n1"]
    slurm_project.run("./app")


def test_a_node_that_cannot_compile_is_left_out(slurm_project):
    hook = "[ $node != n2 ] || { echo 'error: no stdio.h' >&2; exit 1; }; sleep 0.2"
    sources(slurm_project, 10, hook=hook)
    text = distribute(slurm_project).text
    assert text.count("cannot be done on n2: error: no stdio.h") == 1
    slurm_project.run("./app")


def test_a_node_with_another_compiler_makes_no_object(slurm_project):
    """The nodes have a /proc of their own, in which the build's process is not to be found."""
    sources(slurm_project, 1)
    slurm_project.sconstruct("""
        import os
        os.symlink(f'/proc/{os.getpid()}/cwd/cc', 'only-here')
        env.Object('f0.c', CC='./only-here')
    """)
    assert "only-here is not the same there" in distribute(slurm_project).text
    assert started(slurm_project) == [["login", "-", "f0.c"]]


@pytest.mark.parametrize(
    ("name", "flags"), [("a.c", ""), ("a.cpp", "-MMD"), ("a.cpp", "-MD -MF a.d"), ("a.cu", "")]
)
def test_a_node_with_another_header_makes_no_object(slurm_project, cluster, name, flags):
    (cluster.folder / "disk/limit.h").write_text("#define LIMIT 0\n")
    (cluster.folder / "nodes-disk/limit.h").write_text("#define LIMIT 1\n")
    slurm_project.write({name: BIG + "#include <limit.h>\nint main() { return LIMIT; }"})
    flags += f" -isystem {cluster.folder}/disk"
    slurm_project.sconstruct(f"env.Program('app', '{name}', CCFLAGS='{flags}')")
    assert "limit.h is not the same there" in distribute(slurm_project).text
    slurm_project.run("./app")


def test_a_compile_error_is_shown_once(slurm_project):
    sources(slurm_project, 1, text=BIG + "#error mistake\n")
    text = distribute(slurm_project, status=2).text
    assert text.count("error: #error mistake") == 1 and "redone" not in text


def test_ctrl_c_stops_the_steps_and_keeps_the_allocation(slurm_project, cluster):
    sources(slurm_project, 6, hook="[ $node = login ] || sleep 200")
    job = slurm_project.allocate(2)
    scons = slurm_project.start(*SCONS, "distribute=slurm")
    wait_for(lambda: {"n1", "n2"} <= {row[0] for row in started(slurm_project)}, "both nodes")
    scons.ctrl_c()
    assert "lost" not in scons.finish(2)
    wait_for(lambda: "scons" not in cluster.run("squeue", "--steps", "-o%j"), "the steps' end", 20)
    assert cluster.jobs(states="running") == [job]

    cluster.run("scancel", job)
    cluster.wait_until_idle()
    text = slurm_project.scons("distribute=slurm", status=2).text
    assert f"No node of job {job} can compile" in text and "salloc --ntasks=4" in text


def test_outside_an_allocation_the_error_gives_a_line_that_works(slurm_project):
    sources(slurm_project, 2)
    text = slurm_project.scons("-j6", "distribute=slurm", status=2).text
    line = re.search(r"Type: (salloc --ntasks=6 .* scons -Q -j6 distribute=slurm)\n", text)[1]
    slurm_project.run("sh", "-c", line.replace(" scons -Q", " " + " ".join(SCONS)))
    slurm_project.run("./app")
