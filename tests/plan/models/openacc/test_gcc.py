"""The real GCC: targets, feedback, the choice of compiler, and the proof."""

import shutil

import pytest

from openacc_samples import CALLER, PROGRAM, SUM, offloaded
from scons_accel.binary.reader import read
from support import KERNEL, need

API = """
    #include <openacc.h>
    #include <stdio.h>
    int main(void) {
      int a[1] = {1};
      acc_copyin(a, sizeof a);
    #pragma acc parallel loop present(a)
      for (int i = 0; i < 1; i++) a[i] = 2;
      acc_copyout(a, sizeof a);
    #ifdef _OPENACC
      puts("defined");
    #endif
      return a[0] != 2 || acc_get_device_type() != acc_device_host;
    }
"""


@pytest.mark.parametrize("target", ["host", "off"])
def test_host_and_off_never_ask_for_a_device(project, target):
    project.write({"a.c": API})
    project.sconstruct("env.Program('app', 'a.c', CCFLAGS=['-Wall', '-Werror'])")
    project.scons(f"acc_target={target}")
    binary = read(project / "app")
    assert not binary.images and not binary.openacc_without_ptx
    # With this, and no GPU, the first call would end a program that left the device open.
    said = project.run(project / "app", ACC_DEVICE_TYPE="nvidia").stdout
    assert ("defined" in said) == (target == "host")


def test_target_of_one_object_and_the_reason_for_each_route(project):
    project.write({"sum.h": SUM, "sum.c": '#include "sum.h"', "main.c": CALLER})
    project.sconstruct("""
        env.Replace(ACC_TARGET='off')
        env.Program('on', ['main.c', env.Object('on.o', 'sum.c', ACC_TARGET='gpu')])
        env.Program('off', ['main.c', 'sum.c'])
    """)
    project.scons()
    assert offloaded(project / "on") == {"sum"}
    assert not offloaded(project / "off")
    said = project.scons("acc_explain=1")
    assert "up to date" in said.stdout
    assert "sum.c: OpenACC at sum.h:7; target gpu, by gcc" in said.stderr
    assert "main.c: no OpenACC directives" in said.stderr


def test_feedback(project):
    text = """\
        void f(int n, float *x) {
        #pragma acc parallel loop copy(x[0:n])
          for (int i = 0; i < n; i++)
        #pragma acc loop seq
            for (int j = 0; j < n; j++) x[i] += j;
        #pragma acc kernels copy(x[0:n])
          for (int i = 1; i < n; i++) x[i] += x[i - 1];
        #pragma acc parallel copy(x[0:n])
          for (int i = 0; i < n; i++) x[i] = 0;
        #pragma acc parallel loop seq copy(x[0:n])
          for (int i = 1; i < n; i++) x[i] += x[i - 1];
        }
    """
    project.write({"a.c": text})
    project.sconstruct("env.Object('a.c', CCFLAGS=['-O2'])")
    rows = project.scons().stderr.splitlines()
    assert "a.c:2: note: OpenACC loop is parallel (gang vector)" in rows
    assert "a.c:4: note: OpenACC loop is sequential" in rows
    assert [row.split(":")[1] for row in rows if "one GPU thread" in row] == ["6", "8"]


def test_hardening_flags_and_math(project):
    text = """
        #include <math.h>
        #include <stdio.h>
        int main(int argc, char **argv) {
          double total = 0;
        #pragma acc parallel loop reduction(+:total)
          for (int i = 0; i < 4; i++) {
            volatile double local[64];
            local[i] = cos(argc - 1.0);
            if (argc > 5) printf("%d\\n", i);
            total += local[i];
          }
          return total != 4;
        }
    """
    project.write({"a.c": text})
    project.sconstruct("""
        import platform
        flags = Split('-O2 -g -fstack-protector-strong -fstack-clash-protection -fexceptions')
        flags += ['-fcf-protection'] * (platform.machine() == 'x86_64')
        env.Program('app', 'a.c', CCFLAGS=flags + ['-Wp,-D_FORTIFY_SOURCE=2'], LIBS=['m'],
                    LINKFLAGS=flags + ['-Wl,-z,relro,-z,now,-z,text'])
    """)
    project.scons(CUDAARCHS=None)
    assert offloaded(project / "app") == {"main"}
    project.run(project / "app")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("LINKFLAGS=['-fno-lto']", "The cause is -fno-lto in LINKFLAGS"),
        ("LINK='clang'", "LINK is clang (clang"),
    ],
)
def test_lost_offload_fails_the_build(project, setting, cause):
    need("clang")
    project.write({"a.c": PROGRAM})
    project.sconstruct(f"env.Program('app', 'a.c', {setting})")
    assert cause in project.scons(status=2).text
    assert not (project / "app").exists()


def test_directives_are_not_given_to_clang(project):
    need("clang++")
    project.write({"sum.cpp": SUM, "main.c": CALLER})
    project.sconstruct("env.Program('app', ['main.c', 'sum.cpp'], CC='clang', CXX='clang++')")
    said = project.scons()
    assert "clang -o main.o" in said.stdout
    assert said.stderr.count("not clang++. To choose: scons acc_compiler=") == 1
    assert offloaded(project / "app") == {"sum"}
    assert "offloads no OpenACC" in project.scons("acc_compiler=clang", status=2).text


def test_cxx_of_another_gcc_release_does_not_link_the_offload_code(project):
    banner = "echo 'g++ (GCC) 9.5.0'; echo 'Copyright (C) 2019 Free Software Foundation, Inc.'"
    script = (
        f'#!/bin/sh\ncase "$1" in --version) {banner};; -print*) ;; *) g++ -fno-lto "$@";; esac'
    )
    project.write({"old/g++-9": script, "sum.c": SUM, "main.cpp": f'extern "C" {CALLER}'})
    (project / "old/g++-9").chmod(0o755)
    project.sconstruct("env.Program('app', ['main.cpp', 'sum.c'], CXX='old/g++-9')")
    assert "old/g++-9 -o main.o" in project.scons().stdout
    assert offloaded(project / "app") == {"sum"}


def test_directives_in_a_cu_file_offload_or_are_refused(project):
    need("clang++")
    project.write({"a.cu": KERNEL + PROGRAM})
    project.sconstruct("""
        env.Replace(CXX=ARGUMENTS['cxx'], NVCCFLAGS=['-allow-unsupported-compiler'])
        env.Program('app', 'a.cu')
    """)
    project.scons("cxx=g++")
    assert offloaded(project / "app") == {"sum"}
    project.run(project / "app")
    assert "Move them to a .cpp file" in project.scons("cxx=clang++", status=2).text


def test_the_loops_of_a_cu_file_are_checked(project):
    text = """
        #include <vector>
        __global__ void kernel(int *) {}
        template <class T> T sum(int *on_gpu) requires true {
          int total = 0;
          kernel<<<1, 1>>>(on_gpu);
        #pragma acc parallel loop
          for (int i = 0; i < 4; i++) total += on_gpu[i];
          return total;
        }
    """
    project.write({"a.cu": text + "template int sum<int>(int *);"})
    project.sconstruct("env.Object('a.cu', NVCCFLAGS=['-std=c++20'])")
    for _ in range(2):
        said = project.scons(status=2).stderr
        assert "a.cu:7: error: this loop would give a wrong result" in said
        assert "would have added reduction(+:total)" in said
    project.write(
        {"a.cu": (project / "a.cu").read_text().replace("loop", "loop reduction(+:total)")}
    )
    assert "a.cu:7: warning: CUDA files are not repaired" in project.scons().stderr
    project.write(
        {"a.cu": (project / "a.cu").read_text().replace("loop", "loop deviceptr(on_gpu)")}
    )
    assert project.scons().stderr == ""
    project.scons("-q")


def test_a_program_says_so_if_it_has_a_driver_and_cannot_load_the_plugin(project):
    project.write({"a.c": PROGRAM, "cuda.c": "", "broken/libgomp-plugin-nvptx.so.1": "no library"})
    project.sconstruct("env.Program('app', 'a.c')")
    project.scons()
    libgomp = project.run("gcc", "-print-file-name=libgomp.so.1").stdout.strip()
    shutil.copy(libgomp, project / "broken")
    project.run("gcc", "-shared", "-o", "broken/libcuda.so.1", "cuda.c")
    variables = {"LD_LIBRARY_PATH": project / "broken"}
    assert "will run on the CPU" in project.run(project / "app", **variables).stderr
    assert not project.run(project / "app", ACC_DEVICE_TYPE="host", **variables).stderr
    assert not project.run(project / "app").stderr


def test_without_an_offload_compiler(project):
    script = f'#!/bin/sh\ncase "$1" in *mkoffload) echo none;; *) exec {need("gcc")} "$@";; esac'
    project.write({"a.c": PROGRAM, "bare/gcc": script})
    (project / "bare/gcc").chmod(0o755)
    project.sconstruct("env.Program('app', 'a.c', ACC_COMPILER='bare/gcc')")
    assert project.scons().stderr.count("OpenACC code will run on the host") == 1
    project.run(project / "app")
    assert "apt install gcc-offload-nvptx" in project.scons("acc_target=gpu", status=2).text
    assert "no multicore" in project.scons("acc_target=multicore", status=2).text


def test_prebuilt_archive_and_shared_library(project):
    project.write({"sum.c": SUM, "main.c": CALLER})
    project.run("gcc", "-fopenacc", "-foffload=nvptx-none", "-c", "sum.c", "-o", "made.o")
    project.run("ar", "rc", "libmade.a", "made.o")
    project.sconstruct("""
        env.Program('static', 'main.c', LIBS=['made'], LIBPATH=['.'])
        env.Program('dynamic', ['main.c', env.SharedLibrary('sum.c')], RPATH=[Dir('.').abspath])
    """)
    project.scons()
    assert offloaded(project / "static") == offloaded(project / "libsum.so") == {"sum"}
    project.run("./dynamic")
    project.scons("static", "acc_target=host")
    project.run("./static", ACC_DEVICE_TYPE="nvidia")
