"""The preprocessor confirms what the scan suspects, also in headers that SCons does not scan."""

import filecmp
import json
import random
import shutil
import sys

import pytest

from openacc_samples import CALLER, FORTRAN_SUM, SUM, offloaded
from support import KERNEL, MAIN, need

DEAD = "#if 0\n#pragma acc routine\n#endif\n"
LOOP = '_Pragma("acc parallel loop reduction(+:total)")'
USER = SUM.replace("#pragma acc parallel loop reduction(+:total)", "PARALLEL")
PLAIN, LIVE = "#define PARALLEL\n", f"#define PARALLEL {LOOP}\n"
SWITCHED = f"#ifdef USE_GPU\n{LIVE}#else\n{PLAIN}#endif\n"


def routed(said):
    """The objects that were compiled with OpenACC on."""
    lines = [line.split() for line in said.stdout.splitlines() if "-fopenacc" in line]
    return {words[words.index("-o") + 1] for words in lines if "-c" in words}


def traced(project, *words):
    """The programs that a build starts, and the files that SCons itself opens."""
    log = project.path.parent / "strace"
    scons = [sys.executable, "-m", "SCons", "-Q", *words]
    project.run(need("strace"), "-f", "-o", log, "-e", "trace=execve,openat", *scons)
    lines = log.read_text().splitlines()
    own = lines[0].split()[0]
    started = [line for line in lines[1:] if "execve(" in line and "ENOENT" not in line]
    started = [line for line in started if '"--version"' not in line]  # SCons's own tools ask that.
    return started, [line for line in lines if line.split()[0] == own and "openat(" in line]


@pytest.mark.parametrize("suffix", ["c", "cpp"])
def test_what_counts(project, suffix):
    live = {
        "macro": "#ifdef _OPENACC\n#pragma acc routine\n#endif\nvoid f(void) {}\n",
        "only_tested": "#ifdef _OPENACC\nint on;\n#endif\n",
        "version": "#if _OPENACC >= 201306\n#include <openacc.h>\n#endif\n",
        "operator": f"#define P(x) _Pragma(#x)\n#define PARALLEL P(acc parallel loop)\n{USER}",
        "defined": SWITCHED.replace("USE_GPU", "ON") + USER,
        "accflags": SWITCHED.replace("USE_GPU", "BY_ACCFLAGS") + USER,
        "own_command": SWITCHED.replace("USE_GPU", "BY_COMMAND") + USER,
    }
    dead = {
        "zero": "#include <assert.h>\n#include <stdio.h>\nconst char* t = __TIME__;\n" + DEAD,
        "undefined": SWITCHED + USER,
        "unused": LIVE,
        "both": "#if defined(_OPENACC) && defined(USE_GPU)\n#include <openacc.h>\n#endif\n",
        "as saved": b"\xef\xbb\xbf// caf\xe9\r\n" + DEAD.replace("\n", "\r\n").encode(),
    }
    project.write({f"{name}.{suffix}": text for name, text in (live | dead).items()})
    project.sconstruct(f"""
        env.Append(CPPDEFINES=['ON'], ACCFLAGS=['-DBY_ACCFLAGS'], CCCOM=' -DBY_COMMAND')
        env.Append(CXXCOM=' -DBY_COMMAND', CCFLAGS=['-O2', '-D_FORTIFY_SOURCE=2', '-MMD'])
        env.Object(Glob('*.{suffix}'))
    """)
    assert routed(project.scons("-j2")) == {f"{name}.o" for name in live}
    assert traced(project, "-q")[0] == []


def test_dead_directives_need_no_openacc_compiler(project):
    project.write({"m.c": SWITCHED + USER + CALLER})
    project.sconstruct("env.Program('m.c', CPPDEFINES=ARGUMENTS.get('define', []))")
    lacking = "acc_compiler=nvhpc", "acc_target=gpu"
    assert project.scons(*lacking).text == "gcc -o m.o -c m.c\ngcc -o m m.o\n"
    assert "no nvc" in project.scons(*lacking, "define=USE_GPU", status=2).text
    project.scons("define=USE_GPU")
    assert offloaded(project / "m") == {"sum"}
    project.scons(*lacking)
    assert not offloaded(project / "m")


def test_another_compiler_keeps_a_file_with_dead_directives(project):
    need("clang")
    project.write({"m.c": "#include <stdio.h>\n" + DEAD + MAIN})
    project.sconstruct("env.Program('m.c', CC='clang')")
    assert project.scons().text == "clang -o m.o -c m.c\nclang -o m m.o\n"


def test_files_agree_on_a_layout_that_depends_on_the_macro(project):
    layout = "struct grid {\n#ifdef _OPENACC\nlong queue;\n#endif\nint n; };\n"
    project.write(
        {
            "common.h": DEAD + "#include <grid.h>\n",
            "third/grid.h": layout,
            "a.c": f'#include "common.h"\n{SUM}int size(void) {{ return sizeof(struct grid); }}',
            "b.c": '#include "common.h"\nint size(void);\n'
            "int main(void) { return size() != sizeof(struct grid); }",
        }
    )
    project.sconstruct("env.Program('app', ['a.c', 'b.c'], CCFLAGS=['-isystem', 'third'])")
    said = project.scons("acc_explain=1")
    assert "b.c: OpenACC at common.h:2 is switched off, but the file's text differs" in said.stderr
    project.run("./app")


def test_a_dead_directive_of_a_third_party_defines_no_macro(project):
    project.write(
        {"third/t.h": DEAD + "#ifdef _OPENACC\nint on;\n#endif\n", "m.c": "#include <t.h>"}
    )
    project.sconstruct("env.Object('m.c', CCFLAGS=['-isystem', 'third'])")
    assert routed(project.scons()) == set()


def test_doubt_counts_as_directives(project):
    project.write({"m.c": DEAD + MAIN, "n.c": DEAD + "#ifndef _OPENACC\n#error\n#endif\n"})
    project.write({"two.c": DEAD})
    project.sconstruct("""
        env.Object(['m.c', 'n.c'])
        env.Object('two.c', CCCOM='echo >>ran && ' + env['CCCOM'])
    """)
    said = project.scons("-n", "acc_explain=1")
    assert routed(said) == {"m.o", "n.o", "two.o"}
    assert "m.c: OpenACC at m.c:2, unconfirmed (a dry run)" in said.stderr
    said = project.scons("acc_explain=1")
    assert routed(said) == {"n.o", "two.o"}
    assert (project / "ran").read_text() == "\n"
    for each in said, project.scons("acc_explain=1"), project.scons("-n", "acc_explain=1"):
        assert (
            "m.c: no OpenACC directives after preprocessing; the scan suspected m.c:2" in each.text
        )
        assert "n.c: OpenACC at n.c:2, unconfirmed (n.c:5:2: error" in each.text


def test_a_preprocessor_that_drops_directives_proves_nothing(project):
    script = """\
        #!/bin/sh
        case "$*" in
          --version) echo acme 1.0;;
          *-E*) gcc "$@" | grep -v pragma;;
          *) gcc "$@";;
        esac
    """
    project.write({"acc": script, "m.c": LIVE + USER})
    (project / "acc").chmod(0o755)
    project.sconstruct("env.Object('m.c', ACC_COMPILER={'c': './acc'}, ACCFLAGS=['-fopenacc'])")
    said = project.scons("acc_explain=1")
    assert routed(said) == {"m.o"}
    assert "leaves directives out" in said.stderr


ROADS = {
    "isystem": "CCFLAGS=['-isystem', '../third party']",
    "idirafter": "CPPFLAGS=['-idirafter', '../third party']",
    "outside": "CCFLAGS=['-I../third party']",
    "response file": "CCFLAGS=['@flags']",
    "include": "CCFLAGS=['-isystem', '../third party', '-include', 'lib.h']",
    **{
        name: f"ENV=dict(env['ENV'], {name}='/nowhere:../third party')"
        for name in ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
    },
}


@pytest.mark.parametrize("road", ROADS)
def test_a_directive_appears_in_a_header_that_scons_does_not_scan(project, road):
    source, inner = "m.cpp" if "PLUS" in road else "m.c", "../third party/lib/inner.h"
    project.write(
        {
            source: ("" if road == "include" else "#include <lib.h>\n") + USER,
            "../third party/lib.h": '#include "lib/inner.h"\n',
            "flags": "-isystem '../third party'",
            inner: PLAIN,
        }
    )
    project.sconstruct(f"env.Object('{source}', {ROADS[road]})")
    for text, expected in (
        (PLAIN, set()),
        (SWITCHED, set()),
        (f"#define USE_GPU\n{SWITCHED}", {"m.o"}),
    ):
        project.write({inner: text})
        assert routed(project.scons()) == expected
        project.scons("-q")
    project.write({inner: PLAIN})
    assert "-c" in project.scons().stdout.split()
    assert b"offload_lto" not in (project / "m.o").read_bytes()


@pytest.mark.parametrize(
    ("header", "inner"),
    [
        ("#define S(x) #x\n#define H(x) S(x##_impl.h)\n#include H(gpu)\n", "third/gpu_impl.h"),
        ("#include <config.h>\n", "inc/config.h"),
    ],
)
def test_an_include_that_the_scan_cannot_follow(project, header, inner):
    project.write({"m.c": f"#include <lib.h>\n{USER}{CALLER}", "third/lib.h": header, inner: PLAIN})
    project.sconstruct("""
        CacheDir('../objects')
        env.Program('m.c', CCFLAGS=['-isystem', 'third'], CPPPATH=['inc'])
    """)
    assert not [line for line in traced(project)[0] if '"-E"' in line and "m.c" in line]
    project.write({inner: LIVE})
    for _ in range(2):
        project.scons()
        assert offloaded(project / "m") == {"sum"}
        project.scons("-q")
        project.scons("-c")
        (project / ".sconsign.accel/inputs.json").unlink()


def test_a_header_that_the_build_unpacks(project):
    project.write({"a.c": "#if 0\n#include <lib.h>\n#endif\n", "b.c": f"#include <lib.h>\n{USER}"})
    project.write({"lib.in": LIVE})
    project.sconstruct("""
        env.Append(CCFLAGS=['-isystem', 'third'])
        unpack = env.Command('done', env.Object('a.c'), 'mkdir third; cp lib.in third/lib.h; >done')
        env.Depends(env.Object('b.c'), unpack)
    """)
    assert routed(project.scons()) == {"b.o"}


def test_third_party_headers_are_read_once(project):
    project.write({f"third/big/{n}.h": f"#include <big/{n + 1}.h>\n" for n in range(50)})
    project.write({"third/big/50.h": "", "m.c": "#include <big/0.h>\n"})
    project.sconstruct("env.Object('m.c', CCFLAGS=['-isystem', 'third'])")
    project.scons()
    project.write({"m.c": "#include <big/0.h>\nint edited;\n"})
    for compiles in 1, 0:
        started, opened = traced(project)
        assert sum('/cc1"' in line for line in started) == compiles
        assert not [line for line in opened if "third/big" in line]


def test_confirmations_run_side_by_side(project):
    """Each preprocessor waits until the other has started."""
    script = """\
        #!/bin/bash
        if [[ "$*" == *-E\\ [ab].c ]]; then
          touch "${@: -1}.started"
          timeout 20 sh -c 'until [ -e a.c.started -a -e b.c.started ]; do sleep 0.1; done' || exit
        fi
        exec /usr/bin/gcc "$@"
    """
    project.write({"bin/gcc": script, "a.c": DEAD, "b.c": DEAD})
    (project / "bin/gcc").chmod(0o755)
    project.sconstruct("env.Object(['a.c', 'b.c'], CC=File('bin/gcc').abspath)")
    assert routed(project.scons("-j2")) == set()
    assert len(list(project.path.glob("*.started"))) == 2


def test_cuda_is_confirmed_by_its_host_pass(project):
    device = "#ifdef __CUDA_ARCH__\n#pragma acc routine\n#endif\n"
    host = f"#if defined(__CUDACC__) && !defined(__CUDA_ARCH__)\n{LIVE}#else\n{PLAIN}#endif\n"
    project.write({"dead.cu": device + KERNEL, "live.cu": f"#include <t.h>\n{USER}"})
    project.write({"third/t.h": host})
    project.sconstruct("env.Object(Glob('*.cu'), NVCCFLAGS=['--system-include=third'])")
    assert routed(project.scons("gpu_archs=80,90", "-j2")) == {"live.o"}
    assert traced(project, "gpu_archs=80,90", "-q")[0] == []


def test_fortran(project):
    need("gfortran")
    switched = FORTRAN_SUM.replace("      !$acc parallel loop reduction(+:total)", "#include <t.h>")
    project.write(
        {
            "zero.F90": b"! caf\xe9\r\n#if 0\r\n!$ACC ROUTINE\r\nuse openacc\r\n#endif\r\nend\r\n",
            "api.F90": "#ifdef _OPENACC\nuse openacc\n#endif\nend\n",
            "differs.F90": "#ifdef _OPENACC\ni = 1\n#endif\nend\n",
            "included.f90": "include 'wait.inc'\nend\n",
            "wait.inc": "\n!$acc wait\n",
            "sum.F90": switched.replace("\n    ", "\n"),
            "third/t.h": '#include "on.h"\n#ifdef ON\n!$acc parallel loop\n#endif\n',
            "third/on.h": "",
        }
    )
    project.sconstruct("env.Object(Glob('*.[fF]90'), F90FLAGS=['-isystem', 'third'])")
    said = project.scons("acc_explain=1")
    assert routed(said) == {"api.o", "differs.o", "included.o"}
    assert "included.f90: OpenACC at wait.inc:2;" in said.stderr
    assert "api.F90: OpenACC at api.F90:2;" in said.stderr
    assert traced(project, "-q")[0] == []
    project.write({"third/on.h": "#define ON\n"})
    said = project.scons("acc_explain=1")
    assert routed(said) == {"sum.o"}
    assert "sum.F90: OpenACC at third/t.h:3;" in said.stderr


def test_a_fortran_header_whose_name_a_macro_puts_together(project):
    need("gfortran")
    project.write({"m.F90": '#define H(x) "x.inc"\n#include H(gpu)\nend\n', "gpu.inc": ""})
    project.sconstruct("env.Object('m.F90')")
    assert routed(project.scons()) == set()
    project.write({"gpu.inc": "!$acc wait\n"})
    assert routed(project.scons()) == {"m.o"}


def test_dead_fortran_directives_need_no_openacc_compiler(project):
    need("gfortran")
    project.write({"m.F90": "#ifdef USE_GPU\n!$acc wait\n#endif\nend\n"})
    project.sconstruct("env.Program('m.F90', CPPDEFINES=ARGUMENTS.get('define', []))")
    assert "acc" not in project.scons("acc_compiler=nvhpc").text
    assert "no nvc" in project.scons("acc_compiler=nvhpc", "define=USE_GPU", status=2).text


def test_variant_folder_database_and_macros(project):
    project.write({"src/a.c": DEAD, "src/b.c": LIVE + USER})
    project.sconstruct("""
        VariantDir('out', 'src', duplicate=False)
        env.SharedObject(['out/a.c', 'out/b.c'])
        env.CompilationDatabase()
    """)
    assert "#define _OPENACC" not in project.scons("macros=out/a.c").stdout
    assert "#define _OPENACC" in project.scons("macros=out/b.c").stdout
    assert routed(project.scons("--implicit-cache")) == {"out/b.os"}
    project.scons("-q", "--implicit-cache")
    assert "-D_OPENACC" in json.loads((project / "compile_commands.json").read_text())[1]["command"]


def test_an_environment_without_the_tool_is_left_alone(project):
    need("gfortran")
    project.write({"a.c": SUM, "b.cpp": SUM, "c.f90": FORTRAN_SUM})
    script = (
        "base = Environment()\nbase.Clone(tools=['accel'])\nbase.Object(['a.c', 'b.cpp', 'c.f90'])"
    )
    project.write({"SConstruct": script})
    said = project.scons()
    assert said.stdout.count(" -c ") == 3
    assert routed(said) == set()


@pytest.mark.parametrize("seed", range(2))
def test_differential(project, seed):
    """After each random edit, the object is the one that a clean build without a cache gives."""
    choices = {
        "m.c": [f"#include <lib.h>\n{start}{USER}" for start in ("", DEAD)],
        "first/on.h": [None, "", "#define USE_GPU\n"],
        "second/on.h": ["", "#define USE_GPU\n"],
        "second/lib.h": [
            f"#include <on.h>\n#define H <in.h>\n#include {h}\n" for h in ("H", "<in.h>")
        ],
        "first/in.h": [None, PLAIN, SWITCHED],
        "second/in.h": [PLAIN, LIVE, SWITCHED],
    }
    project.write({name: texts[0] for name, texts in choices.items() if texts[0] is not None})
    project.sconstruct("env.Object('m.c', CCFLAGS='-isystem first -isystem second')")
    generator, outcomes = random.Random(seed), set()
    aside = project.path.with_name("aside")
    for _ in range(10):
        project.scons()
        for name in generator.sample(sorted(choices), 2):
            if (text := generator.choice(choices[name])) is None:
                (project / name).unlink(missing_ok=True)
            else:
                project.write({name: text})
        project.scons()
        project.path.rename(aside)  # The offload code has the folder's name in it.
        shutil.copytree(aside, project.path, ignore=shutil.ignore_patterns("m.o", ".sconsign*"))
        outcomes.add(bool(routed(project.scons(SCONS_ACCEL_CACHE="off"))))
        assert filecmp.cmp(project / "m.o", aside / "m.o", shallow=False)
        shutil.rmtree(project.path)
        aside.rename(project.path)
    assert outcomes == {True, False}
