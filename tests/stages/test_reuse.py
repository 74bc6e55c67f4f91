"""What is run again after each kind of change, and that the result is never stale."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from nvcc_bench import Bench, gencode, machine_code
from support import CUDA13

TWO = [*gencode("80 86"), "-O2"]
SOURCE = """\
#include "k.cuh"
__global__ void k(int *p) { *p = FACTOR * 3; }
const char *name() { return "one"; }
"""


def work(bench):
    return set(bench.ran) - {"preprocess", "preamble", "macros"}


@pytest.fixture(autouse=True)
def sources(own_folder):
    Path("k.cuh").write_text("#define FACTOR 2\n")
    Path("k.cu").write_text(SOURCE)


def test_an_edit_loop(each_bench, monkeypatch):
    bench = each_bench
    bench.staged(TWO)
    first = Path("staged.o").read_bytes()
    Path("k.cuh").write_text("// A comment.\n\n#define FACTOR 2\n")
    Path("k.cu").write_text("/* More\n lines. */\n" + SOURCE.replace("}\n", "} // why\n\n"))
    bench.staged(TWO)
    assert work(bench) == set()
    bench.check(TWO, SOURCE.replace("one", "two"))
    assert work(bench) == {"cudafe++", "cicc", "host", "assemble"}
    bench.check(TWO, SOURCE.replace("3", "4"))
    assert work(bench) == {"cudafe++", "cicc", "ptxas", "fatbinary", "assemble"}
    Path("k.cu").write_text(SOURCE)
    bench.staged(TWO)
    assert (work(bench), Path("staged.o").read_bytes()) == (set(), first)
    bench.check([*gencode("80 86 89"), "-O2"])
    assert (work(bench), bench.ran["ptxas"]) == ({"ptxas", "fatbinary", "assemble"}, 1)
    monkeypatch.chdir(shutil.copytree(".", "../second"))
    bench.staged(TWO)
    assert (work(bench), Path("staged.o").read_bytes()) == (set(), first)


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ([], "namespace { __global__ void k() {} }\nvoid f() { k<<<1, 1>>>(); }"),
        (
            [],
            "static __device__ __noinline__ int f(int x) { return x; }\n"
            "__global__ void k(int *p) { *p = f(*p); }\nint external;",
        ),
        (["-rdc=true"], SOURCE),
    ],
    ids=["anonymous", "static", "rdc"],
)
def test_names_made_from_the_path_are_right_in_a_second_checkout(bench, monkeypatch, flags, text):
    Path("k.cu").write_text(text)
    bench.staged([*TWO, *flags])
    monkeypatch.chdir(shutil.copytree(".", "../second"))
    bench.check([*TWO, *flags])


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        (["-lineinfo"], "@" + SOURCE),
        ([], "@__global__ void k(int *p) { *p = __builtin_LINE(); }\nint external;"),
        ([], 'const char *text = R"x(a\n@b)x";'),
    ],
    ids=["lineinfo", "builtin", "raw string"],
)
def test_lines_that_reach_the_object(bench, flags, text):
    Path("k.cu").write_text(text.replace("@", ""))
    bench.staged(flags)
    before = machine_code("staged.o")
    bench.check(flags, text.replace("@", "\n"))
    assert machine_code("staged.o") != before


@pytest.mark.parametrize("flag", ["-g", "-Xcompiler=-fsanitize=undefined"])
def test_host_code_that_records_lines(bench, flag):
    bench.staged([flag])
    Path("k.cu").write_text("\n" + SOURCE)
    bench.staged([flag])
    assert {"cudafe++", "host"} <= work(bench)


def test_warnings_appear_once_and_on_the_right_line(bench):
    flags = [*gencode("90 100"), "-Xcompiler=-Wall"]
    device = "__global__ void k() { int unused; }\n"
    host = "bool f(int a, unsigned b) { return a < b; }\n"
    for text, says in ((device, b"k.cu(%d): warning #177"), (host, b"k.cu:%d:")):
        for lines in (0, 3, 0):
            Path("k.cu").write_text("\n" * lines + text)
            output = bench.staged(flags).output
            assert (
                output.count(says % (lines + 1)),
                output.count(b"warning:") + output.count(b"warning #"),
            ) == (1, 1)
        assert work(bench) <= {"cudafe++"}


def test_errors_read_as_nvccs(bench):
    Path("k.cu").write_text("__global__ void k() { nonsense; }\n")
    result, plain = bench.staged(TWO), bench.plain(TWO)
    assert (result.status, result.output) == (plain.returncode, plain.stdout)
    assert not os.path.exists("staged.o")


def test_reports_of_ptxas_are_replayed_for_each_architecture(bench):
    flags = [*TWO, "-Xptxas=-v"]
    first = bench.staged(flags).output
    assert first.count(b"Compiling entry function") == 2
    assert bench.staged(flags).output == first


@pytest.mark.parametrize("flag", ["--keep", "-Xcompiler=-P", "-v"])
def test_unusual_commands_run_once_as_plain_nvcc(bench, flag):
    result = bench.staged([flag])
    assert (result.status, bench.ran) == (0, {"plain": 1})
    assert flag.removeprefix("-Xcompiler=") in result.fallback


@pytest.mark.parametrize(
    "flags",
    [
        ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=compute_90"],
        ["-arch=compute_80", "--threads", "2"],
        ["-rdc=true", "-gencode=arch=compute_80,code=[sm_80,lto_80,sm_86]"],
        ["-optf", "options"],
    ],
    ids=["PTX only", "threads", "LTO beside PTX", "options file"],
)
def test_commands_that_are_staged_and_cached(each_bench, flags):
    Path("options").write_text("-O2 -t 3 -arch=sm_86")
    each_bench.check(flags)
    each_bench.check(flags)
    assert work(each_bench) == set()


@pytest.mark.parametrize("kind", ["-ptx", "-cubin"])
def test_ptx_and_cubin_files(each_bench, kind):
    flags = [kind, "-arch=sm_90"]
    assert each_bench.plain(flags).returncode == 0
    for runs in (1, 0):
        assert (each_bench.staged(flags).status, each_bench.ran["cicc"]) == (0, runs)
        assert Path("staged.o").read_bytes() == Path("plain.o").read_bytes()


@pytest.mark.parametrize(
    ("flag", "texts"),
    [
        ("-Xptxas=--options-file=options", ["-O0", "-O3"]),
        ("-Xcompiler=@options", ["-fno-plt -fPIC", "-fstack-protector-all"]),
    ],
)
def test_a_stages_own_options_file(bench, flag, texts):
    made = []
    for text in texts:
        Path("options").write_text(text)
        bench.check([flag])
        made.append(machine_code("staged.o"))
    assert made[0] != made[1]


@pytest.mark.parametrize(
    "flags", [["-MD"], ["-MMD", "-MP", "-MT", "x y", "-g"], ["-MMD", "-fatbin"]], ids=" ".join
)
def test_depfile_is_nvccs(each_bench, flags):
    for name, text in {
        "system/s.h": '#include "../deep.h"',
        "deep.h": "",
        "a b/spaced.h": "",
        "only_86.h": "",
    }.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    Path("k.cu").write_text(
        '#include <s.h>\n#include "a b/spaced.h"\n'
        '#if __CUDA_ARCH__ == 860\n#include "only_86.h"\n#endif\n' + SOURCE
    )
    flags = [*TWO, *flags, "-isystem", "system"]
    assert each_bench.plain(flags).returncode == 0
    for _ in range(2):
        assert (each_bench.staged(flags).status, each_bench.ran["plain"]) == (0, 0)
        assert Path("staged.d").read_text() == Path("plain.d").read_text().replace(
            "plain", "staged"
        )
        os.remove("staged.d")


def test_file_that_the_assembler_reads(bench):
    text = 'asm(".section .rodata; .INC" "BIN \\"data\\"; .text");\n' + SOURCE
    for data in ("one", "two"):
        Path("data").write_text(data)
        bench.check([], text)


def test_lambda_that_clang_names_after_its_line(fresh_cache):
    bench = Bench(CUDA13, "clang++")
    text = "template <class F> auto name(F) { return __PRETTY_FUNCTION__; }\n"
    for gap in ("", "\n"):
        bench.check([], text + gap + "auto f() { return name([] {}); }")


def test_warning_in_a_kernels_stub_is_on_the_right_line(bench):
    flags = ["-Xcompiler=-Wshadow"]
    for lines in (0, 2):
        Path("k.cu").write_text("\n" * lines + "int __cuda_0;\n__global__ void k(int) {}\n")
        found = re.findall(rb"k\.cu:(\d+):", bench.staged(flags).output)
        assert found == re.findall(rb"k\.cu:(\d+):", bench.plain(flags).stdout) != []


def test_host_flag_with_a_side_file(bench):
    for _ in range(2):
        assert bench.staged(["-Xcompiler=--coverage"]).status == 0
        os.remove("staged.gcno")
    assert work(bench) == {"host"}


@pytest.mark.parametrize(
    ("script", "stages"),
    [
        ('export CPATH=inc\nexec {} "$@"', False),
        ('read CPATH <<< inc; declare -x CPATH\nexec {} "$@"', False),
        ('# A comment.\nexec {} -Iinc "$@"', True),
    ],
)
def test_wrapper_scripts(bench, script, stages):
    Path("inc").mkdir()
    Path("k.cuh").rename("inc/k.cuh")
    Path("nvcc").write_text(f"#!/bin/bash\n{script.format(bench.toolkit.nvcc)}\n")
    Path("nvcc").chmod(0o755)
    bench.toolkit = bench.toolkit._replace(nvcc=os.path.abspath("nvcc"))
    assert (bench.staged([]).status, "cicc" in bench.ran) == (0, stages)


def test_random_edits_equal_clean_builds(each_bench):
    choices = {
        "comment": ["", "// one\n", "/* two\n\n*/\n"],
        "kernel": ["*p += 1;", "*p = __popc(*p);", "*p = __vadd2(*p, 1);"],
        "branch": ["1", "2"],
        "host": ['"a"', '"b"', "__FILE__ + __LINE__ % 2"],
        "space": ["namespace n", "namespace"],
    }
    template = """{comment}{space} {{ __global__ void k(int *p) {{ {kernel}
        #if __CUDA_ARCH__ > 800 && {branch} > 1
          p[1] = 0;
        #endif
        }} }}
        namespace n {{}} using namespace n;
        const char *f() {{ k<<<1, 1>>>(0); return {host}; }}
    """
    generator = random.Random(each_bench.toolkit.version)
    state = {name: values[0] for name, values in choices.items()}
    for name in generator.sample(list(choices), len(choices)):
        state[name] = generator.choice([value for value in choices[name] if value != state[name]])
        each_bench.check(TWO, template.format(**state))


def test_flags_that_a_host_wrapper_adds_count(fresh_cache):
    """As Cray's CC adds -march by a module's variable, and mpicxx flags from a file."""
    Path("CC").write_text('#!/bin/sh\nexec g++ $(cat added) "$@"\n')
    Path("CC").chmod(0o755)
    Path("added").touch()
    bench = Bench(CUDA13, os.path.abspath("CC"))
    text = "int twice(int n) { return n + n; }\n"
    for added in ("-O0", "-O2 -L/lib -lm"):
        Path("added").write_text(added)
        bench.check([], text)
    bench.check([], "// A comment.\n" + text)
    assert work(bench) == set()
    Path("added").write_text("-g")
    for gap in ("", "\n" * 76):
        bench.check([], gap + text)
    assert b" 77 " in subprocess.check_output(["readelf", "--debug-dump=decodedline", "staged.o"])
