"""The programs that SCons builds after init do what make's do, or init says what differs."""

import os
import shutil
import subprocess
import sys

import pytest

from support import CUDA13, KERNEL, MAIN, NEWEST_MAKE, dynamic, images, need

SAME = "Compared with make: no compile or link differs"


@pytest.fixture(autouse=True)
def make():
    need("make")


def both(project, files, *programs):
    """Build with make and then with SCons. Returns the output that both give, and init's."""
    project.write({name: text.encode() for name, text in files.items()})
    shutil.copytree(project.path, twin := project.path.with_name("twin"))
    project.run("make", cwd=twin, LIBRARY_PATH=CUDA13 / "lib")
    said = project.cli("init").stdout
    assert SAME in said, said
    assert "warning" not in project.scons("-j2").text
    expected = [project.run(twin / program, cwd="/").stdout for program in programs]
    assert [project.run(project / program, cwd="/").stdout for program in programs] == expected
    return expected, said


def says(text):
    return f'#include <cstdio>\nstatic int said = printf("{text} ");\n'


@pytest.mark.parametrize(
    "words",
    [
        "-Wl,--whole-archive libplug.a -Wl,--no-whole-archive libidle.a",
        "-L. -Xlinker --whole-archive -lplug -Xlinker --no-whole-archive -lidle",
        "-Wl,--push-state,--whole-archive,libplug.a,--pop-state libidle.a",
    ],
)
def test_a_whole_archive_keeps_its_place_and_its_gpu_code(project, words):
    makefile = (
        f"app: main.o libplug.a libidle.a\n\tg++ -o $@ main.o {words} -lcudart_static\n"
        "lib%.a: %.o\n\tar rcs $@ $^\n%.o: %.cu\n\tnvcc -arch=sm_90 -c $< -o $@\n"
    )
    files = {"main.cpp": says("main") + MAIN, "plug.cu": says("plug") + KERNEL}
    output, _ = both(project, {**files, "idle.cpp": says("idle"), "Makefile": makefile}, "app")
    assert output == ["main plug "]
    assert "sm_90.cubin" in images(project / "app")
    project.write({"plug.cu": says("new") + KERNEL})
    project.scons()
    assert project.run("./app").stdout == "main new "


@pytest.mark.parametrize("link", ["g++ main.o -Wl,-\\( $(A) -Wl,-\\)", "nvcc main.o $(A)"])
def test_archives_that_need_each_other_stay_a_group(project, link):
    files = {
        "main.c": "int a(void); int main() { return a(); }",
        "a.c": "int b(void); int a(void) { return b(); }",
        "b.c": "int c(void); int b(void) { return c(); }",
        "c.c": "int c(void) { return 0; }",
        "Makefile": "A = liba.a libb.a\napp: main.o a.o b.o c.o\n"
        f"\tar rcs liba.a a.o c.o\n\tar rcs libb.a b.o\n\t{link} -o $@\n",
    }
    both(project, files, "app")


def test_bstatic_holds_for_the_libraries_inside_it(project):
    files = {
        "main.c": "int f(void); int main() { return f(); }",
        "f.c": "int f(void) { return 0; }",
        "Makefile": "app: main.o\n\tgcc -fPIC -c f.c\n\tar rcs libf.a f.o\n\tgcc -shared f.o -o libf.so\n"
        "\tgcc main.o -L. -Wl,-Bstatic -lf -Wl,-Bdynamic -lm -o $@\n",
    }
    both(project, files, "app")
    assert "libf.so" not in dynamic(project / "app").needed


def test_constructors_run_in_makes_order(project):
    files = {f"{name}.cpp": says(name) for name in ("a", "b", "c", "d", "sub/e")}
    makefile = (
        "all: one two\nb.o: CXXFLAGS = -O2\n"
        "one: c.o main.o sub/e.o b.o a.o d.o\n\tg++ $^ -o $@\ntwo: a.o c.o main.o\n\tg++ $^ -o $@\n"
    )
    output, _ = both(project, {**files, "main.cpp": MAIN, "Makefile": makefile}, "one", "two")
    assert output == ["c sub/e b a d ", "a c "]


def test_a_library_is_found_from_any_folder_by_its_soname(project):
    files = {
        "main.c": "int f(void); int main() { return f(); }",
        "src/f.c": "int f(void) { return 0; } int hidden;",
        "src/exports": "{ global: f; local: *; };",
        "Makefile": "bin/app: main.c\n\tmkdir -p bin lib\n"
        "\tcd src && gcc -fPIC -shared -Wl,-soname,libf.so.1.2,--version-script=exports f.c -o ../lib/libf.so.1.2.3\n"
        "\tcd lib && ln -s libf.so.1.2.3 libf.so.1.2 && ln -s libf.so.1.2 libf.so\n"
        "\tgcc main.c -Llib -lf -Wl,-rpath -Wl,$(CURDIR)/lib -o $@\n",
    }
    _, said = both(project, files, "bin/app")
    assert "Not carried" not in said
    assert "libf.so.1.2" in dynamic(project / "bin/app").needed
    assert "hidden" not in project.run("nm", "-D", "lib/libf.so").stdout
    project.write({"src/exports": "{ global: *; };"})
    project.scons()
    assert "hidden" in project.run("nm", "-D", "lib/libf.so").stdout


def test_the_shared_runtime_stays_shared(project):
    project.write({"k.cu": KERNEL + MAIN})
    project.write({"Makefile": b"app:\n\tnvcc -c k.cu -odir o\n\tg++ o/k.o -lcudart -o app\n"})
    assert SAME in project.cli("init").stdout
    project.scons()
    assert "libcudart.so.13" in dynamic(project / "app").needed


def test_the_last_word_on_a_macro_or_a_level_counts(project):
    files = {
        "m.c": '#include <stdio.h>\nint main() { printf("%d %d %d", A, B, __OPTIMIZE__); }',
        "Makefile": "app:\n\tgcc -O2 -O0 -O2 -DA=1 -UA -DA=2 -UB -DB=3 m.c -o app\n",
    }
    assert both(project, files, "app")[0] == ["2 3 1"]


def test_each_source_keeps_its_own_include_folders(project):
    files = {
        "a.c": '#if __has_include("extra.h")\n#error\n#endif\n' + MAIN,
        "b.c": '#include "extra.h"\n',
        "more/extra.h": "",
        "Makefile": "app: a.o b.o\n\tgcc $^ -o $@\nb.o: CFLAGS = -Imore\n",
    }
    both(project, files, "app")


def test_branches_loops_and_oneshell_are_followed(project):
    files = {
        "src/m.c": '#include <stdio.h>\nint main() { printf("%d", V); }',
        "Makefile": ".ONESHELL:\nall:\n\tcd src\n\tfor v in 1 2; do\n"
        "\tif [ $$v = 1 ]; then gcc -DV=7 -o ../a$$v m.c; else gcc -DV=8 -o ../a$$v m.c; fi\n\tdone\n",
    }
    assert both(project, files, "a1", "a2")[0] == ["7", "8"]


@pytest.mark.parametrize("make_folder", ["/usr/bin", NEWEST_MAKE.parent])
def test_generators_and_copies_are_carried_over_with_their_inputs(project, make_folder):
    project.environ["PATH"] = (
        f"{os.path.dirname(need(f'{make_folder}/make'))}:{project.environ['PATH']}"
    )
    files = {
        "main.c": '#include <stdio.h>\n#include "n.h"\nextern int t;\nint main() { printf("%d", N + t); }',
        "gen.c": '#include <stdio.h>\nint main() { puts("int t = 10;"); }',
        "n.txt": "1",
        "data/deep/x": "x",
        "Makefile": "app: main.c table.c n.h\n\tgcc main.c table.c -o $@\n"
        "\tmkdir -p bin && cp $@ bin && cp -r data bin\n"
        'n.h: n.txt\n\techo "#define N $$(cat $(CURDIR)/$<)" >$@\ntable.c: gen\n\t./gen >$@\n',
    }
    output, said = both(project, files, "app", "bin/app")
    assert output == ["11", "11"]
    assert "Not carried" not in said
    assert str(project.path) not in (project / "SConstruct").read_text()
    project.write({"n.txt": "2", "data/deep/x": "y"})
    project.scons()
    assert project.run("bin/app").stdout == "12"
    assert (project / "bin/data/deep/x").read_text() == "y"


def test_a_file_that_someone_may_have_edited_is_no_target(project):
    makefile = b"app: a.c config.h\n\tgcc a.c -o $@\nconfig.h:\n\tcp default.h $@\n"
    project.write({"a.c": MAIN, "default.h": "", "config.h": "// mine", "Makefile": makefile})
    assert "`cp default.h config.h` is left out" in project.cli("init").stdout
    project.scons()
    project.scons("-c")
    assert (project / "config.h").read_text() == "// mine"


FORTRAN = {
    "kinds.F90": "module kinds\ninteger, parameter :: n = N\nend module\n",
    "main.f90": "program p\nuse kinds\nprint '(i0)', n\nend program\n",
}


@pytest.mark.parametrize(
    "recipe",
    [
        "gfortran -DN=$* kinds.F90 main.f90 -o $@",
        "mkdir -p mod; gfortran -Jmod -DN=$* -c kinds.F90 && gfortran -Jmod -c main.f90 && gfortran kinds.o main.o -o $@",
        "mkdir -p $*; gfortran -J$* -DN=$* -c kinds.F90 -o $*/k.o; gfortran -I$* -c main.f90 -o $*/m.o; gfortran $*/k.o $*/m.o -o $@",
    ],
)
def test_each_fortran_variant_reads_its_own_module(project, recipe):
    need("gfortran")
    makefile = f"all: app4 app8\napp%:\n\t{recipe}\n"
    assert both(project, {**FORTRAN, "Makefile": makefile}, "app4", "app8")[0] == ["4\n", "8\n"]


def test_two_folders_each_have_a_module_of_one_name(project):
    need("gfortran")
    files = {"Makefile": "all:\n\t$(MAKE) -C a\n\t$(MAKE) -C b\n", "main.f90": FORTRAN["main.f90"]}
    for number, folder in enumerate("ab"):
        files[f"{folder}/kinds.f90"] = FORTRAN["kinds.F90"].replace("= N", f"= {number}")
        files[f"{folder}/Makefile"] = "app:\n\tgfortran kinds.f90 ../main.f90 -o app\n"
    assert both(project, files, "a/app", "b/app")[0] == ["0\n", "1\n"]


def test_nvfortrans_flags_do_the_same_under_gfortran(project):
    need("gfortran")
    source = r"""
        program p
        real :: zero = 0
        open(1, file='out', form='unformatted', access='stream'); write(1) 1; close(1)
        print '(i0)', len('a\n')
        flush(6)
        print *, 1 / zero
        end
    """
    flags = "-Mnobackslash -byteswapio -Ktrap=divz,inv -Mbounds -Mrecursive -traceback -tp host"
    project.write(
        {"p.f90": source, "Makefile": f"app:\n\tnvfortran {flags} p.f90 -o app\n".encode()}
    )
    said = project.cli("init").stdout
    assert "left out" not in said
    assert SAME in said
    project.scons()
    done = project.run("./app", status=None)
    assert (done.stdout, "SIGFPE" in done.stderr) == ("2\n", True)
    assert (project / "out").read_bytes() == (1).to_bytes(
        4, "big" if sys.byteorder == "little" else "little"
    )


@pytest.mark.parametrize(
    ("makefile", "expected"),
    [
        (
            "app:\n\tgcc a.c -o app\n\tif [ -f x ]; then gcc -DX a.c -o app; fi\n",
            "Makefile:2: `gcc -DX a.c -o app` is left out, since it depends on `[ -f x ]`",
        ),
        (
            "F := $(shell cat /absent/flags)\napp:\n\tgcc $(F) a.c -o app\n",
            "$(shell cat /absent/flags) failed",
        ),
        (
            "SHELL = bash\nF != absent-config\napp:\n\tgcc $(F) a.c -o app\n",
            "absent-config) failed with status 127",
        ),
        ("app:\n\tgcc -DN=$(shell wc -c <big.bin) a.c -o app\n", "saw big.bin as an empty file"),
        ("app:\n\tCPATH=inc gcc a.c -o app\n", "Makefile:2: The recipe sets CPATH"),
        ("SHELL = /bin/csh\napp:\n\tgcc a.c -o app\n", "scons-accel init SHELL=/bin/sh"),
        ("export CPATH = inc\napp:\n\tgcc a.c -o app\n", "The Makefile sets CPATH"),
        ("app:\n\tgcc a.c -o app\n\techo 1 >>a.c\n", "`echo 1` is left out"),
        ("app:\n\tgcc a.c -o app\n\t$$TOOL app\n", "`$TOOL app` is left out"),
        ("app:\n\tgcc a.c -o app\n\tcp app /usr/bin\n", "`cp app /usr/bin` is left out"),
        ("app:\n\tgcc a.c b.c -o app\n", "b.c does not exist yet"),
        (
            "app:\n\tnvcc -arch=sm_70 -x cu a.c -o app\n",
            "`scons -n` fails, so the commands were not compared",
        ),
    ],
)
def test_what_differs_is_listed(project, makefile, expected):
    project.write({"a.c": MAIN, "big.bin": bytes(1 << 20), "Makefile": makefile.encode()})
    assert expected in project.cli("init").stdout


def test_the_check_sees_what_the_sconstruct_gets_wrong(project):
    """Here site_scons spoils the environment behind init's back."""
    spoiler = """
        import SCons.Environment
        stock = SCons.Environment.Base.__init__
        def spoil(self, *arguments, **settings):
            if "LIBS" in settings:
                settings.update(LIBS=settings["LIBS"][::-1], CPPDEFINES=["B"], GPU_ARCHS="80", LINKFLAGS=[])
            stock(self, *arguments, **settings)
        SCons.Environment.Base.__init__ = spoil
    """
    makefile = b"app:\n\tnvcc -DA -arch=sm_90 k.cu -Xlinker -z,now -lm -lresolv -o app\n"
    project.write({"k.cu": MAIN, "Makefile": makefile, "site_scons/site_init.py": spoiler})
    said = project.cli("init").stdout
    assert "k.cu: make gives -DA sm_90 compute_90, and SCons would not" in said
    assert "k.cu: SCons would give -DB sm_80 compute_80, and make does not" in said
    assert "app: make gives -Wl,-z -Wl,now, and SCons would not" in said
    assert "app: SCons would link the libraries in another order" in said


@pytest.mark.parametrize("indent", ["    ", " " * 8, "\N{NO-BREAK SPACE} " * 2])
@pytest.mark.parametrize("command", ["gcc a.c -o app", "pgcc -ta=tesla:cc80 a.c -o app"])
def test_tabs_that_became_spaces_are_named_and_the_remedy_works(project, indent, command):
    project.write({"a.c": MAIN, "Makefile": f"app: a.c\n{indent}{command}\n".encode()})
    said = project.cli("init", status=2).stderr
    assert "Makefile:2 starts with spaces, and make needs a tab" in said
    subprocess.run(said.partition("mends it: ")[2], shell=True, cwd=project.path, check=True)
    assert "env.Program('app', 'a.c')" in project.cli("init").stdout


@pytest.mark.parametrize(("flag", "expected"), [("-fopenacc", "1"), ("", "0")])
def test_the_openacc_macro_is_defined_where_make_defines_it(project, flag, expected):
    source = "#include <stdio.h>\n#ifdef _OPENACC\nint on = 1;\n#else\nint on;\n#endif\n"
    files = {
        "a.c": source + 'int main() { printf("%d", on); }',
        "Makefile": f"app:\n\tgcc {flag} a.c -o app\n",
    }
    assert both(project, files, "app")[0] == [expected]


def test_ptx_and_cubin_files_hold_makes_architecture(project):
    makefile = "all:\n\tnvcc -ptx k.cu\n\tnvcc -ptx -arch=sm_80 k.cu -o 80.ptx\n\tnvcc -cubin -arch=sm_90 k.cu\n"
    both(project, {"k.cu": KERNEL, "Makefile": makefile})
    for name in ("k.ptx", "80.ptx", "k.cubin"):
        assert (project / name).read_bytes() == (project / "../twin" / name).read_bytes()
