"""An object depends on all that its compile read, or looked for and did not find."""

import os
import signal
import subprocess
import sys

import pytest

from support import CUDA12, need

# Each gives the source's name and the SConstruct's settings.
ROUTES = {
    "stages": ("m.cu", ""),
    "plain nvcc": ("m.cu", "env.Append(NVCCFLAGS=['-v'])"),
    "own SPAWN": ("m.cu", "env['SPAWN'] = Environment(tools=[])['SPAWN']"),
    "C++": ("m.cpp", "env['LIBS'] = ['cudart']"),
    "C++ with -MMD": ("m.cpp", "env.Append(LIBS=['cudart'], CCFLAGS=['-MMD'])"),
    "ccache": ("m.cpp", "env.Replace(LIBS=['cudart'], CXX='ccache g++')"),
    "clang": ("m.cpp", "env.Replace(LIBS=['cudart'], CXX='clang++')"),
}


def value(project):
    return project.run(project / "app", status=None).returncode


def declare(project, route, text, settings=""):
    source, own = ROUTES[route]
    if route == "ccache":
        need("ccache")
    project.write({source: text})
    project.sconstruct(f"{settings}\n{own}\nenv.Program('app', '{source}')\n")


def follow(project, changes):
    """After each change the program returns the expected value, and then all is up to date."""
    for expected, change in changes:
        project.write(change) if isinstance(change, dict) else change()
        project.scons("-j2")
        assert value(project) == expected
        project.scons("-q")


def relink(link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)


@pytest.mark.parametrize("route", ROUTES)
def test_headers_that_only_the_compiler_can_locate(project, tmp_path, route):
    text = """
        #define STRING(x) #x
        #define NAME(x) STRING(x.h)
        #include NAME(__CHAR_BIT__)
        int main() { return VALUE; }
    """
    site = tmp_path / "my site"
    project.write(
        {
            site / "one/8.h": "#include <lib/deep.h>\n",
            site / "one/lib/deep.h": "#define VALUE 1\n",
            site / "two/8.h": "#define VALUE 3\n",
            "flags": f"-isystem '{site}/new/include' -isystem '{site}/current'",
        }
    )
    relink(site / "current", "one")
    declare(project, route, text, "env['CCFLAGS'] = ['@flags']")
    changes = [
        (1, {}),
        (2, {site / "one/lib/deep.h": "#define VALUE 2\n"}),
        (3, lambda: relink(site / "current", "two")),
        (4, {site / "new/include/8.h": "#define VALUE 4\n"}),
        (2, {"flags": f"-isystem '{site}/one'"}),
        (5, {"8.h": "#define VALUE 5\n"}),
    ]
    follow(project, changes)


def test_ccache_sees_a_header_that_hides_another(project):
    project.write({"late/v.h": "#define V 1\n", "early/empty.h": ""})
    settings = "env['CPPPATH'] = ['early', 'late']"
    settings += "; env['ENV']['CCACHE_SLOPPINESS'] = 'include_file_mtime,include_file_ctime'"
    declare(project, "ccache", "#include <v.h>\nint main() { return V; }", settings)
    follow(project, [(1, {}), (2, {"early/v.h": "#define V 2\n"})])


def test_header_of_device_code_with_the_cache_off(project, tmp_path):
    text = "#ifdef __CUDA_ARCH__\n#include <device.h>\n#endif\nint main() {}"
    project.write({"m.cu": text, tmp_path / "site/device.h": ""})
    project.sconstruct(f"env.Object('m.cu', CCFLAGS=['-isystem', '{tmp_path}/site'])")
    project.environ["SCONS_ACCEL_CACHE"] = "off"
    project.scons()
    project.scons("-q")
    project.write({tmp_path / "site/device.h": "#error seen\n"})
    assert "device.h' changed" in project.scons("--debug=explain", status=2).text


@pytest.mark.parametrize(
    "question",
    [
        '#if __has_include("sub/opt.h")',
        "#define HAS(x) __has_include(x)\n#if HAS(<sub/opt.h>)",
        "#define WHICH <sub/opt.h>\n#if __has_include(WHICH)",
        "#define TEXT(x) #x\n#define IN(d) TEXT(d/opt.h)\n#if __has_include(IN(sub))",
        "#define HAS(x) (__has_include(<sub/x.h>) && 1)\n#define IS(a, b) HAS(a##b)\n#if IS(op, t)",
        "#define TEXT(x) #x\n#define HAS(x) __has_include(x)\n#define IN(d) TEXT(d/opt.h)\n"
        "#define HAS_OPT HAS(IN(sub))\n#if HAS_OPT",
    ],
    ids=["literal", "wrapper", "macro", "assembled", "pasted in a wrapper", "assembled for one"],
)
def test_header_that_is_only_asked_for(project, tmp_path, question):
    site = tmp_path / "site"
    project.write({site / "ask.h": f"{question}\n#define V 1\n#else\n#define V 0\n#endif\n"})
    declare(
        project,
        "C++",
        "#include <ask.h>\nint main() { return V; }",
        f"env['CCFLAGS'] = ['-isystem{site}']",
    )
    follow(project, [(0, {}), (1, {site / "sub/opt.h": ""}), (0, (site / "sub/opt.h").unlink)])


def test_header_that_would_hide_one_that_its_guard_skipped(project, tmp_path):
    site = tmp_path / "site"
    project.write({site / "v.h": "#pragma once\n#define V 1\n", site / "sub/a.h": '#include "v.h"'})
    text = "#include <v.h>\n#include <sub/a.h>\nint main() { return V; }"
    declare(project, "C++", text, f"env['CCFLAGS'] = ['-I{site}']")
    follow(project, [(1, {}), (2, {site / "sub/v.h": "#undef V\n#define V 2\n"})])


def test_options_files_forced_headers_and_embedded_data(project):
    text = r"""
        #define EMBED(file) asm(".section .rodata; data: .incbin \"" file "\"; .text");
        EMBED("data.bin")
        extern "C" const char data[];
        int main() { return A + B + C + data[0]; }
    """
    project.write({"outer": "-optf inner", "inner": "-DA=0 -Xcompiler @host", "host": "@deep"})
    project.write({"deep": "-DB=0 -imacros c.h", "c.h": "#define C 0\n", "data.bin": b"\0"})
    declare(project, "stages", text)
    project.environ["NVCC_APPEND_FLAGS"] = "--options-file=outer"
    changes = [
        (0, {}),
        (1, {"inner": "-DA=1 -Xcompiler @host"}),
        (3, {"deep": "-DB=2 -imacros c.h"}),
        (7, {"c.h": "#define C 4\n"}),
        (15, {"data.bin": b"\x08"}),
    ]
    follow(project, changes)


def test_variables_and_wrapped_compilers(project, tmp_path):
    compiler = '#!/bin/sh\nexec g++ -DWRAPPED={} "$@"\n'
    inner, outer = tmp_path / "inner", tmp_path / "outer"
    project.write({outer: f'#!/bin/sh\nexec {inner} "$@"\n', inner: compiler.format(0)})
    for script in (inner, outer):
        script.chmod(0o755)
    settings = (
        f"import os; env['CXX'] = '{outer}'; env['ENV']['INCLUDES'] = os.getenv('BY_ENV', '')"
    )
    declare(project, "stages", "int main() { return ADDED + WRAPPED; }", settings)
    changes = [
        (1, lambda: project.environ.update(NVCC_APPEND_FLAGS="-DADDED=1")),
        (2, lambda: project.environ.update(NVCC_APPEND_FLAGS="-DADDED=2")),
        (3, lambda: project.environ.update(NVCC_APPEND_FLAGS="", BY_ENV="-DADDED=3")),
        (2, lambda: project.environ.update(BY_ENV="-DADDED=2")),
        (102, {inner: compiler.format(100)}),
    ]
    follow(project, changes)


@pytest.mark.parametrize(
    "saving",
    [
        "echo '#define V 2' > late/v.h",
        "mv other.h late/v.h",
        "mv other.h early/v.h",
        "ln -sfn two late",
    ],
)
def test_file_saved_during_the_compile(project, saving):
    """The compiler's wrapper does the saving, once the real one has read the header."""
    project.write(
        {
            "one/v.h": "#define V 1\n",
            "two/v.h": "#define V 2\n",
            "other.h": "#define V 2\n",
            "early/empty.h": "",
            "cxx": f'#!/bin/sh\ng++ "$@" || exit\ncase "$*" in *-c\\ *) rm once && {saving};; esac 2>&-; :',
            "once": "",
        }
    )
    (project / "cxx").chmod(0o755)
    relink(project / "late", "one")
    settings = "env.Replace(CXX='./cxx', CCFLAGS='-isystem early -isystem late'); CacheDir('cd')"
    declare(project, "C++", "#include <v.h>\nint main() { return V; }", settings)
    project.scons()
    assert value(project) == 1
    follow(project, [(2, {})])


def test_known_header_saved_during_the_compile_by_another_clock(project):
    """A file with two names goes by its time of modification, which a test can set back."""
    saving = "echo '#define V 2' > site/v.h && touch -d '1 hour ago' site/v.h"
    wrapper = (
        f'#!/bin/sh\ng++ "$@" || exit\ncase "$*" in *-c\\ *) rm once && {saving};; esac 2>&-; :'
    )
    project.write({"site/v.h": "#define V 1\n", "cxx": wrapper})
    (project / "cxx").chmod(0o755)
    os.link(project / "site/v.h", project / "twin.h")
    text = "#include <v.h>\nint main() { return V + %d; }"
    declare(project, "C++", text % 0, "env.Replace(CXX='./cxx', CCFLAGS='-isystem site')")
    project.scons()
    project.write({"m.cpp": text % 10, "once": ""})
    project.scons()
    assert value(project) == 11
    follow(project, [(12, {})])


def test_kill_and_undo_leaves_no_target_of_the_undone_edit(project):
    text = "int one() { return %d; }"
    project.write({"one.cu": text % 1, "two.in": text.replace("one", "two") % 10})
    project.write({"m.cpp": "int one(), two(); int main() { return one() + two(); }"})
    project.sconstruct("""
        import os, signal
        made = env.Command('two.cpp', 'two.in', Copy('$TARGET', '$SOURCE'))
        app = env.Program('app', 'm.cpp', LIBS=env.Library('parts', ['one.cu', made]))
        if 'die' in ARGUMENTS:
            Environment().Command('last', app, lambda **_: os.kill(os.getpid(), signal.SIGKILL))
    """)
    project.scons()
    project.write({"one.cu": text % 2, "two.in": text.replace("one", "two") % 20})
    project.scons("die=1", status=-signal.SIGKILL)
    assert value(project) == 22
    project.write({"one.cu": text % 1, "two.in": text.replace("one", "two") % 10})
    project.scons("one.o")  # The others must still be remembered afterwards.
    follow(project, [(11, {})])


def test_cachedir_gives_an_object_only_where_its_inputs_are_the_same(project, tmp_path):
    site = tmp_path / "site"
    settings = f"CacheDir('{tmp_path}/cd'); env['CCFLAGS'] = ['-isystem{site}']"
    declare(project, "C++", "#include <v.h>\nint main() { return V; }", settings)
    for number, retrieved in ((1, False), (2, False), (1, True)):
        project.write({site / "v.h": f"#define V {number}\n"})
        project.scons("-c")
        assert ("Retrieved `m.o'" in project.scons().stdout, value(project)) == (retrieved, number)
    project.write({site / "v.h": "#define V 3\n"})
    follow(project, [(3, {})])


def test_ignored_touched_and_planned_files_rebuild_nothing(project):
    project.write(
        {"m.cu": '#include "date.h"\n#include "sub/a.h"\n', "date.h": "", "src/sub/a.h": ""}
    )
    project.sconstruct("""
        made = env.Object('m.cu', CPPPATH=['build', 'src'])
        Ignore(made, 'date.h')
        env.Command('build/sub/later', made, Touch('$TARGET'))
    """)
    project.scons()
    project.write({"date.h": "// Today.", "src/sub/a.h": ""})
    project.scons("-q")


def test_two_builds_of_one_tree_keep_each_others_records(project):
    project.write({"a.cpp": "", "b.cpp": ""})
    os.mkfifo(project / "pipe")
    project.sconstruct("""
        env['LIBS'] = ['cudart']
        env.Object('b.cpp')
        env.Command('waited', env.Object('a.cpp'), 'cat pipe > $TARGET')
    """)
    argv = [sys.executable, "-m", "SCons", "waited"]
    first = subprocess.Popen(argv, cwd=project.path, env=project.environ)
    with open(project / "pipe", "w"):
        project.scons("b.o")
    assert first.wait() == 0
    assert "no record" not in project.scons("--debug=explain", "a.o", "b.o").text
    assert all(
        name in (project / ".sconsign.accel/inputs.json").read_text() for name in ("a.o", "b.o")
    )


def test_damaged_records_only_cause_a_rebuild(project):
    declare(project, "C++", "int main() { return 1; }")
    for damage in ("", "[1, 5, 6]", '[2, [], {"m.o": "ff"}, {}]', "[2, [], {}]"):
        project.scons()
        project.write({".sconsign.accel/inputs.json": damage})
        project.scons("-q", status=1)


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_programs_share_a_source_though_one_links_a_toolkit_library(project, tmp_path, order):
    project.write(
        {tmp_path / "site/gpu.h": "#include <cuda_runtime.h>\n", "util.cpp": "#include <gpu.h>"}
    )
    project.write({"a.cpp": "int main() {}", "b.cpp": "int main() {}"})
    project.sconstruct(f"""
        env['CCFLAGS'] = ['-isystem{tmp_path}/site']
        for name in {order!r}:
            env.Program(name, [name + '.cpp', 'util.cpp'], LIBS={{'a': ['m'], 'b': ['cudart']}}[name])
    """)
    assert "warning" not in project.scons().text
    project.scons("-q")


def test_clang_as_the_cuda_compiler(project, tmp_path):
    text = "#ifdef __CUDA_ARCH__\n#include <device.h>\n#endif\n"
    project.write({"m.cu": text, tmp_path / "site/device.h": ""})
    project.sconstruct(f"""
        env.Replace(NVCC={need("clang++-19")!r}, CUDA_HOME='{CUDA12}', GPU_ARCHS=80)
        env.Object('m.cu', CCFLAGS=['-isystem', '{tmp_path}/site'])
    """)
    project.scons()
    project.scons("-q")
    project.write({tmp_path / "site/device.h": "// Edited."})
    project.scons("-q", status=1)


def test_flags_that_a_wrapper_takes_from_its_own_file(project):
    source = '#include <cstdio>\nint main() { printf("%d", V); }\n'
    wrapper = f'#!/bin/sh\nexec g++ $(cat "{project / "site.flags"}") "$@"\n'
    project.write({"cxx": wrapper, "main.cu": source})
    (project / "cxx").chmod(0o755)
    project.sconstruct("env.Program('app', 'main.cu', CXX=File('cxx').abspath)")
    for value in "12":
        project.write({"site.flags": f"-DV={value}"})
        project.scons()
        assert project.run("./app").stdout == value
    assert "is up to date" in project.scons().stdout
