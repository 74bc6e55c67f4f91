"""What a build prints on a terminal."""

import re
import shlex
import sys

import pytest

from support import KERNEL, MAIN, need


def on_terminal(project, *words, status=0, **variables):
    command = shlex.join([sys.executable, "-m", "SCons", "-Q", *words])
    variables = {"TERM": "xterm", "COLUMNS": "100", **variables}
    done = project.run(need("script"), "-qec", command, "/dev/null", status=status, **variables)
    return re.sub(r"(?m)^scons: \[\d+ s.*\n", "", done.stdout)


@pytest.fixture
def built(project):
    project.write({"src/k.cu": KERNEL, "src/a.c": "int a;\n", "src/main.cpp": MAIN})
    project.sconstruct("""
        VariantDir('build', 'src', duplicate=False)
        library = env.Library('build/a', 'build/a.c')
        env.Program('app', ['build/k.cu', 'build/main.cpp', library])
        env.Command('copy', 'app', 'cp $SOURCE $TARGET')
    """)
    return project


def test_each_step_is_one_line_with_a_count(built):
    lines = [line for line in on_terminal(built).splitlines() if not line.startswith("scons:")]
    assert [line.split()[0] for line in lines] == [f"[{n}/6]" for n in range(1, 7)]
    assert {line.partition(" ")[2] for line in lines} == {
        *("Compiling src/k.cu", "Compiling src/a.c", "Compiling src/main.cpp"),
        *("Archiving build/liba.a", "Linking app", "cp app copy"),
    }
    assert "up to date" in built.scons().stdout
    built.write({"src/a.c": "int a = 1;\n"})
    assert on_terminal(built, "-j2").endswith("[5/6] Linking app\n")


@pytest.mark.parametrize("word", ["verbose=1", "-n"])
def test_whole_commands_can_be_asked_for(built, word):
    assert on_terminal(built, word, "build/a.o") == "gcc -o build/a.o -c src/a.c\n"


def test_a_failed_step_shows_its_command_and_diagnostics_have_colours(built):
    built.write({"src/a.c": "int a = b;\n", "src/k.cu": "int a = b;\n"})
    said = on_terminal(built, "-k", status=2)
    assert "FAILED: build/a.o\ngcc -o build/a.o -c src/a.c\n" in said
    assert re.search(r"FAILED: build/k.o\n\S*nvcc ", said)
    assert "Compiling src/main.cpp\n" in said and "main.o" not in said
    for place in "src/a.c:1:9:", "src/k.cu(1):":
        assert re.search(rf"\033\[0?1m(\033\[K)?{re.escape(place)}", said)
    assert "\033" not in on_terminal(built, "-k", status=2, NO_COLOR="1")
    assert "\033" not in built.scons("-k", status=2).text


def test_the_projects_own_words_are_kept(project):
    project.write({"a.c": "int a;\n"})
    project.sconstruct("""
        conf = env.Configure()
        assert conf.CheckCHeader('stdio.h')
        conf.Finish().Object('a.c', CCCOMSTR='CC $TARGET')
    """)
    assert on_terminal(project) == "[1/1] CC a.o\n"
    assert "gcc -o .sconf_temp" in (project / "config.log").read_text()


@pytest.mark.parametrize("words", [["-j4"], ["first", "second"]])
def test_the_total_is_known_from_the_start(project, words):
    project.write({f"{name}.c": f"int {name};" for name in "abcd"} | {"main.c": MAIN})
    project.sconstruct("""
        env.Replace(LIBPATH='.')
        env.Library('static', ['a.c', 'b.c'])
        env.SharedLibrary('shared', ['c.c', 'd.c'], SHLIBVERSION='1.2')
        main = env.Object('main.c')
        env.Program('first', main, LIBS=['static', 'm'])
        env.Program('second', main, LIBS=['shared'])
    """)
    counts = [line.split()[0] for line in on_terminal(project, *words).splitlines()]
    assert counts == [f"[{n}/9]" for n in range(1, 10)]
