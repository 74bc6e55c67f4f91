"""The stages under SCons: slots, the cache, and interruption."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from slurm_cluster import wait_for
from support import CUDA13, KERNEL, MAIN

SLOW = """
    template <int N> __device__ float f(float x) { return sinf(f<N - 1>(x)) + powf(x, f<N - 1>(x + N)); }
    template <> __device__ float f<0>(float x) { return x; }
    __global__ void k(float *p) { *p = f<12>(*p); }
"""


@pytest.fixture(autouse=True)
def own_cache(project, tmp_path):
    project.environ["SCONS_ACCEL_CACHE"] = str(tmp_path / "cache")


def start(project, *words, **options):
    argv = [sys.executable, "-m", "SCons", "-Q", *words]
    return subprocess.Popen(argv, cwd=project.path, env=project.environ, **options)


def test_stages_fill_the_slots_and_share_them_with_other_jobs(project):
    project.write({"a.cu": KERNEL})
    project.sconstruct("""
        import os, time
        env.Object('a.cu')
        def wait(target, source, env):
            while not os.path.exists('a.o'):
                time.sleep(0.05)
        Environment().Command('other', [], wait)
    """)
    done = project.scons("-j4", "gpu_archs=75,80,90,100", "cuda_share_ptx=off", "trace=t.json")
    assert re.search(r"Slowest files:\n +[\d.]+ s  a.cu", done.stdout)
    assert "Compiled, since:\n    the cache has no earlier compile of it: a.cu" in done.stdout
    events = json.loads((project / "t.json").read_text())["traceEvents"]
    assert max(event["tid"] for event in events) == 3
    assert sum(event["name"].startswith("cicc") for event in events) == 4


def test_two_builds_at_once_share_a_cache_that_is_then_damaged(project, tmp_path):
    project.write({"a.cu": KERNEL + MAIN})
    project.sconstruct("""
        SConsignFile(ARGUMENTS['to'])
        env.Object(ARGUMENTS['to'] + '.o', 'a.cu')
    """)
    assert [build.wait() for build in [start(project, f"to={name}") for name in "xy"]] == [0, 0]
    assert (project / "x.o").read_bytes() == (project / "y.o").read_bytes()
    assert "Taken from the cache: 7," in project.scons("to=z", "trace=t").stdout
    assert "Taken from the cache: 0," in project.scons("to=v", "trace=t", "--cache-disable").stdout
    assert re.search(r"Hits +([7-9]|1\d)\n", project.cli("cache").stdout)
    for path in (tmp_path / "cache").rglob("*.*"):
        path.write_bytes(path.read_bytes()[:-9])
    project.scons("to=w")
    assert (project / "w.o").read_bytes() == (project / "x.o").read_bytes()
    assert "Entries  0" in project.cli("cache", "--clear").stdout


def test_no_home(project):
    project.write({"a.cu": KERNEL + MAIN})
    project.sconstruct("env.Program('app', 'a.cu')")
    project.scons(SCONS_ACCEL_CACHE=None, HOME="/dev/null/nobody")
    project.scons("-q", SCONS_ACCEL_CACHE=None, HOME="/dev/null/nobody")


def processes_using(folder):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [line] if str(folder) in (line := path.read_text(errors="replace")) else []
        except OSError:
            continue
    return found


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_interruption_leaves_nothing_behind(project, tmp_path, how):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    project.environ["TMPDIR"] = str(scratch)
    project.write({"a.cu": SLOW})
    project.sconstruct("env.Object('a.cu')")
    build = start(project, "-j2", stderr=subprocess.PIPE)
    wait_for(lambda: any("cicc" in line for line in processes_using(scratch)), "cicc to start")
    build.send_signal(how)
    assert b"Traceback" not in build.communicate(timeout=60)[1]
    wait_for(lambda: not processes_using(scratch), "the stages to end", 60)
    assert (list(scratch.iterdir()), list(project.path.glob("a.o*"))) == ([], [])


def test_ctrl_c_that_the_kernel_gives_to_a_worker_stops_the_stages(project):
    project.write({"a.cu": SLOW})
    project.sconstruct("""
        import signal, sys, threading
        def interrupt(event, arguments):
            if event == 'subprocess.Popen' and '--orig_src_file_name' in arguments[1]:
                signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        sys.addaudithook(interrupt)
        env.Object('a.cu')
    """)
    assert start(project, "-j2").wait(timeout=60) == 2
    assert not (project / "a.o").exists()


def test_progress_on_a_terminal(project):
    project.write({"a.cu": SLOW})
    project.sconstruct("env.Object('a.cu')")
    ours, theirs = pty.openpty()
    build = start(project, stdout=theirs)
    os.close(theirs)
    shown = b""
    while b"stages done] a.cu " not in shown:
        shown += os.read(ours, 1000)
    build.send_signal(signal.SIGINT)
    assert build.wait() == 2


def test_many_jobs_take_no_thread_for_their_stages(project):
    project.write({f"k{n}.cu": KERNEL.replace("1", str(n)) for n in range(4)})
    project.sconstruct("""
        import atexit, sys, threading
        counts = []
        def count(event, arguments):
            if event == 'subprocess.Popen' and 'cicc' in arguments[0]:
                counts.append(threading.active_count())
        sys.addaudithook(count)
        atexit.register(lambda: print('threads', max(counts)))
        env.Object(Glob('*.cu'))
    """)
    assert "threads 5\n" in project.scons("-j4", "gpu_archs=80,90,100").stdout


def test_falling_back_to_plain_nvcc_is_said_once(project):
    project.write({"a.cu": KERNEL, "b.cu": KERNEL})
    project.sconstruct("env.Object(Glob('*.cu'), NVCCFLAGS='--keep')")
    assert (
        project.scons("-j2").text.count(
            "runs as plain nvcc, without stages or the cache, since it has --keep"
        )
        == 1
    )


def test_no_op_starts_no_process(project):
    project.write({"a.cu": KERNEL, "b.cpp": "#include <cuda_runtime.h>\n" + MAIN})
    project.sconstruct("""
        import sys
        sys.addaudithook(lambda event, args: event == 'subprocess.Popen' and print('STARTS', args[1]))
        env.Program('app', ['a.cu', 'b.cpp'])
    """)
    assert f"STARTS ['{CUDA13}/bin/nvcc'" in project.scons().stdout
    started = set(re.findall("STARTS (.*)", project.scons().stdout))
    assert started <= {"['gcc', '--version']", "['g++', '--version']"}  # SCons's own
