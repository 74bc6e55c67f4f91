"""What the flags of a C++ compiler, and nvcc's own, mean for a .cu file."""

import json
import re

import pytest

from support import CUDA12, CUDA13, KERNEL, MAIN, cuda12_host, images, need

STRICT = """-Werror -Wall -Wextra -Wpedantic -Wundef -Wshadow -Wconversion -Wsign-conversion
    -Wold-style-cast -Wcast-qual -Wcast-align -Wzero-as-null-pointer-constant -Wredundant-decls
    -Wmissing-declarations -Weffc++ -Wdouble-promotion -Wformat=2 -Wfloat-equal -Wswitch-enum
    -Wunused-macros -Wnon-virtual-dtor -Woverloaded-virtual -Wnull-dereference -Wextra-semi"""
CLEAN = """
#define _CG_DEBUG  // Puts the names of toolkit headers into the device code.
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <string>
__constant__ float scale[4];
template <class T> __global__ void fill(T* p) { *p = scale[0]; }
__global__ void twice(__half* p);
__global__ void twice(__half* p) { cooperative_groups::this_grid().sync(); *p = __hadd(*p, *p); }
std::string go(float* p);
std::string go(float* p) { fill<<<1, 1>>>(p); return std::string("done"); }
"""


def command(project, keywords, *words, **environ):
    project.write({"k.cu": KERNEL})
    project.sconstruct(f"env.Object('k.cu', {keywords})")
    return project.scons("-n", *words, **environ).stdout.split()


@pytest.mark.parametrize("own", ["", "-ccbin g++"])
def test_flags_in_cxx_reach_the_device_and_lose_to_cxxflags(project, own):
    check = "static_assert(__cplusplus == 202002L && A == 1 && B == 2);\n"
    project.write({"k.cu": check + KERNEL + MAIN})
    project.sconstruct(f"""
        env.Replace(CXX='g++ -std=c++20 -DA=1 -DB=1 -pedantic -Werror -Wundef', CXXFLAGS='-DB=2')
        env.Program('k.cu', NVCCFLAGS={own!r}, CUDA_RDC=True)
        env.CompilationDatabase()
    """)
    project.scons()
    assert "-std=c++20" in json.dumps(json.loads((project / "compile_commands.json").read_text()))
    project.write({"SConstruct": (project / "SConstruct").read_text().replace("A=1", "A=2")})
    project.scons("-q", "k.o", status=1)


@pytest.mark.parametrize("flag", ["-std=c++23", "-std=gnu++2b", "--std c++2c"])
def test_a_standard_that_nvcc_lacks_names_the_way_out(project, flag):
    project.write({"k.cu": KERNEL})
    project.sconstruct(f"env.Object('k.cu', CXXFLAGS={flag!r})")
    advice = re.search(r"NVCCFLAGS=.*", project.scons(status=2).text)[0]
    project.sconstruct(f"env.Object('k.cu', CXXFLAGS={flag!r}, {advice})")
    project.scons()


def test_default_folders_may_be_named(project):
    project.write({"k.cu": "#include <cmath>\n#include <climits>\n" + KERNEL})
    (project / "linked").symlink_to("/usr/include")
    folders = "-I/usr/include -isystem /usr/include/ -isystemlinked -isystem /usr/local/include"
    project.sconstruct(f"env.Object('k.cu', CCFLAGS={folders!r})")
    assert "-isystem=/usr/local/include" in project.scons().stdout


@pytest.mark.parametrize(
    ("own", "passed_on"),
    [
        *((own, True) for own in ("-Ofc=min", "-Ofc min", "--Ofast-compile=min", "-Xptxas -O1")),
        ("--optimization-info=inline", True),
        *((own, False) for own in ("-O1", "-O 1", "-O=1", "--optimize 1", "-Xcompiler=-g,-O1")),
    ],
)
def test_only_a_level_for_the_host_replaces_the_hosts(project, own, passed_on):
    assert ("-O3" in command(project, f"CCFLAGS='-O3', NVCCFLAGS={own!r}")) == passed_on


def test_values_are_not_taken_for_options(project):
    own = "-Xptxas -arch=sm_80 -Xcudafe -std=c++14 -Idalton -Xcompiler -ccbin=none"
    words = command(project, f"CXXFLAGS='-std=c++20', NVCCFLAGS={own!r}")
    assert {"-std=c++20", "-ccbin", "-gencode=arch=compute_90,code=sm_90"} <= set(words)
    assert "-dlto" in command(project, "CUDA_LTO=True, NVCCFLAGS='-arch=sm_80 -Idalton'")


@pytest.mark.parametrize("place", ["file", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"])
def test_options_count_wherever_nvcc_reads_them(project, place):
    source = "static_assert(__cplusplus == 201703L);\n#ifdef __OPTIMIZE__\n#error\n#endif\n"
    project.write({"outer": "-optf inner -O0", "inner": '-arch sm_80 --std=c++17 -ccbin "g++"'})
    project.write({"k.cu": source + KERNEL})
    own, environ = ("-optf outer", {}) if place == "file" else ("", {place: "-optf=outer"})
    project.sconstruct(f"env.Object('k.cu', CXXFLAGS='-std=c++20 -O2', NVCCFLAGS={own!r})")
    done = project.scons(**environ)
    assert "redefinition" not in done.text and "-ccbin" not in done.stdout
    assert images(project / "k.o") == {"sm_80.cubin", "sm_80.ptx"}


@pytest.mark.parametrize("choice", [("", "gpu_archs=86"), ("GPU_ARCHS=86",)])
def test_the_shells_flags_do_not_overrule_the_chosen_gpus(project, choice):
    words = command(project, *choice, NVCC_APPEND_FLAGS="-arch=sm_80")
    assert "-gencode=arch=compute_86,code=sm_86" in words


@pytest.mark.parametrize("toolchain", ["cuda13", "cuda12", "clang"])
def test_strict_warnings_are_for_the_users_code(project, toolchain):
    home, cxx, strict = CUDA13, "g++", [*STRICT.split(), "-Wuseless-cast"]
    if toolchain == "cuda12":
        home, cxx = CUDA12, cuda12_host()
    elif toolchain == "clang":
        cxx, strict = need("clang++"), STRICT.split()
    project.write({"k.cu": CLEAN})
    project.sconstruct(f"""
        env.Replace(CUDA_HOME={str(home)!r}, CXX={cxx!r}, CXXFLAGS=['-std=c++17'])
        env.Cubin('plain.cubin', 'k.cu')
        env.Append(CXXFLAGS={strict})
        env.Cubin('strict.cubin', 'k.cu')
        env.Object('k.cu')
    """)
    text = project.scons().stderr
    assert not re.search(r"\.(h|hpp|stub\.c):\d+:\d+: warning: (?!macro)", text)
    assert b"cooperative_groups.h" in (project / "plain.cubin").read_bytes()
    assert (project / "plain.cubin").read_bytes() == (project / "strict.cubin").read_bytes()
    project.write({"k.cu": KERNEL + "#if UNDEFINED\n#endif\n"})
    assert re.search(r"k\.cu:2:.* error.*undef", project.scons("k.o", status=2).text)
    project.write({"k.cu": "static int f(float a, float b) { return (int)a + (a == b); }\n"})
    text = project.scons("k.o", status=2).text
    assert re.search(r"k\.cu:1:.* error.*float-equal", text)
    assert re.search(r"k\.cu:1:.* warning.*old-style-cast", text)


def test_strict_warnings_do_not_put_cpath_ahead_of_the_toolkit(project):
    project.write({"other/cuda_fp16.h": "#error", "other/mine.h": ""})
    project.write({"k.cu": "#include <cuda_fp16.h>\n#include <mine.h>\n" + KERNEL})
    project.sconstruct("env.Object('k.cu', NVCCFLAGS='-Xcompiler -Werror,-Wundef')")
    project.scons(CPATH=project / "other")


def test_strict_warnings_do_not_put_the_toolkits_cub_ahead_of_the_users(project):
    project.write({"cccl/cub/version.cuh": "#define OWN_CUB 1"})
    project.write({"k.cu": "#include <cub/version.cuh>\nstatic_assert(OWN_CUB);\n" + KERNEL})
    project.sconstruct("env.Object('k.cu', CCFLAGS='-isystem cccl -Werror -Wundef')")
    project.scons()
