"""init reads a Makefile, and what it writes builds the same programs."""

import os

import pytest

from support import KERNEL, MAIN, images, need

SAME = "Compared with make: no compile or link differs"
GUIDE = """\
# Caf\xe9 cluster's template
CC = pgcc
CFLAGS = -acc -fast -Minfo=accel -ta=tesla:cc80,managed -Iinclude -MMD
SOURCES := $(shell find src -name '*.c')
OBJECTS := $(SOURCES:src/%.c=build/%.o)
build/app: $(OBJECTS)
\t$(CC) $(CFLAGS) \\
\t  -o $@ $^
build/%.o: src/%.c
\t@mkdir -p $(dir $@)
\t$(CC) $(CFLAGS) -c $< -o $@
-include $(OBJECTS:.o=.d)
"""
GUIDE_SOURCES = {
    "include/n.h": "#define N 100\n",
    "src/main.c": '#include <stdio.h>\nint sum(void);\nint main() { printf("%d", sum()); }\n',
    "src/other.c": "int other;\n",
    "src/sum.c": """
        #include "n.h"
        int sum(void) {
          int s = 0;
        #pragma acc parallel loop reduction(+:s)
          for (int i = 0; i < N; i++) s += i;
          return s;
        }
    """,
}


@pytest.fixture(autouse=True)
def make():
    need("make")


def printed(project, makefile, *words, files=(), **options):
    project.write({**dict.fromkeys(files, ""), "Makefile": makefile.encode()})
    return project.cli("init", "--print", *words, **options)


def snapshot(folder):
    paths = [p for p in folder.rglob("*") if p.name != "SConstruct"]
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) if p.is_file() else None for p in paths}


def test_the_cluster_guides_makefile_without_pgcc(project):
    project.write({**GUIDE_SOURCES, "Makefile": GUIDE.encode()})
    said = project.cli("init").stdout
    assert "pgcc is not installed" in said
    assert "-ta=tesla:managed is left out" in said
    assert SAME in said
    assert (project / "SConstruct").read_text() == (
        "env = Environment(\n"
        "    tools=['default', 'accel'],\n"
        "    GPU_ARCHS='80',\n"
        "    CPPPATH=['include'],\n"
        "    CFLAGS=['-O3'],\n"
        "    LIBS=['m'],\n"
        ")\n"
        "# A source named in 'build' is read from 'src'.\n"
        "VariantDir('build', 'src', duplicate=False)\n"
        "env.Program('build/app', Glob('build/*.c'))\n"
    )
    assert "-fopenacc" in project.scons().text
    assert project.run("build/app").stdout == "4950"
    assert sorted(os.listdir(project / "src")) == ["main.c", "other.c", "sum.c"]


def test_an_installed_pgcc_is_kept_with_its_flags(project):
    project.write({**GUIDE_SOURCES, "bin/pgcc": "#!/bin/sh\n"})
    (project / "bin/pgcc").chmod(0o755)
    text = printed(project, GUIDE, PATH=f"{project / 'bin'}:/usr/bin:/bin").stdout
    assert "CC='pgcc'" in text
    assert "CFLAGS=['-fast', '-Minfo=accel']" in text
    assert "ACCFLAGS=['-ta=tesla:managed']" in text


def test_crlf_a_bom_and_latin_1_change_nothing(project):
    project.write(GUIDE_SOURCES)
    expected = printed(project, GUIDE).stdout
    windows = b"\xef\xbb\xbf" + GUIDE.replace("\n", "\r\n").encode("latin-1")
    project.write({"Makefile": b"include rules\r\n", "rules": windows})
    assert project.cli("init", "--print").stdout == expected


def test_what_make_n_really_runs_stays_out_of_the_tree(project):
    project.write(
        {
            "app/a.c": MAIN,
            "app/a.d": "a.o: a.c\n",
            "app/precious": "data",
            "app/sub/Makefile": "$(shell touch made)\nall:\n\t+rm -f ../precious\n",
            "common/flags.mk": "FLAGS = -DSHARED\n$(shell rm ../common/results)\n",
            "common/results": "data",
            "store/linked": "data",
            "app/Makefile": (
                "include ../common/flags.mk\n"
                "$(shell mkdir build; echo >link/linked; echo >$(PWD)/precious)\n"
                f"$(shell echo >{project / 'app/precious'}; echo >$(HOME)/project/app/precious)\n"
                "$(file >written,text)\n"
                "app: a.c\n\t$(MAKE) -C sub && touch after\n\tgcc $(FLAGS) -o $@ a.c\n"
                "a.d: a.c\n\tpgcc -MM $< >$@\n"
                "include a.d\n"
            ),
        }
    )
    (project / "app/link").symlink_to(project / "store")
    before = snapshot(project.path)
    project.cli("init", cwd="app")
    assert snapshot(project.path) == before
    assert "CPPDEFINES=['SHARED']" in (project / "app/SConstruct").read_text()


@pytest.mark.parametrize("name", ["SConstruct", "sconstruct.py"])
def test_an_sconstruct_is_neither_overwritten_nor_hidden(project, name):
    project.write({name: "# mine", "a.c": MAIN})
    assert "scons-accel init --print" in project.cli("init", status=2).stderr
    assert sorted(os.listdir(project.path)) == sorted([name, "a.c"])
    assert (project / name).read_text() == "# mine"


def test_recursive_make_with_libraries_and_shared_objects(project):
    project.write(
        {
            "lib/f.c": "int f(void) { return VALUE; }\n",
            "lib/Makefile": "libf.a: f.o\n\tar rcs $@ *.o\nCFLAGS = -DVALUE=1\n",
            "so/Makefile": "libg.so:\n\tgcc -fPIC -shared -Df=g -DVALUE=2 ../lib/f.c -o $@\n",
            "util.c": "int u = 4;\n",
            "main.c": "int f(void), g(void); extern int u; int main() { return f() + g() + u + N; }",
            "Makefile": (
                "all: libs one two\n"
                "libs:\n\tfor d in lib; do $(MAKE) --no-print-directory -C $$d; done\n\tcd so; make\n"
                "one: N = 8\ntwo: N = 16\n"
                "one two: util.o lib/libf.a\n"
                "\tgcc -DN=$(N) main.c $^ -Lso -lg -Wl,-rpath,'$$ORIGIN/so' -o $@\n"
            ),
        }
    )
    assert "Not carried" not in project.cli("init").stdout
    assert "warning" not in project.scons().text
    assert [project.run(p, status=None).returncode for p in ("./one", "./two")] == [15, 23]


def test_words_stay_text_through_python_scons_and_the_shell(project):
    defines = r"""-DA='"a $$HOME `b` \"c\""' -DB=\"x\;y\" '-DC(x)=(x<2)' -DD="\"\$$é\"" """
    project.write(
        {
            "#1 a.c": '#include <stdio.h>\nint main() { printf("%s|%s|%d|%s", A, B, C(1), D); }',
            "Makefile": f"app:\n\tgcc {defines} *a.c -o app\n".encode(),
        }
    )
    project.run("make")
    expected = project.run("./app").stdout
    (project / "app").unlink()
    project.cli("init")
    project.scons()
    assert project.run("./app").stdout == expected == 'a $HOME `b` "c"|x;y|1|$é'


def test_relocatable_cuda_in_cpp_files(project):
    project.write(
        {
            "f.cpp": "__device__ int f() { return 1; }\n",
            "main.cu": "__device__ int f();\n" + KERNEL.replace("= 1", "= f()") + MAIN,
            "Makefile": (
                "NVCC = /opt/cuda-11.8/bin/nvcc -arch=sm_80 -I/opt/cuda-11.8/include\n"
                "app: main.o f.o\n\t$(NVCC) -dlink $^ -o link.o\n"
                "\tg++ $^ link.o -L/opt/cuda-11.8/lib64 -lcudart -lcudadevrt -o $@\n"
                "%.o: %.cu\n\t$(NVCC) -dc $<\n%.o: %.cpp\n\t$(NVCC) -x cu -dc $<\n"
            ),
        }
    )
    assert "/opt" not in project.cli("init").stdout
    project.scons()
    assert "sm_80.cubin" in images(project / "app")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-arch sm_90a", "GPU_ARCHS='90a'"),
        ("-arch=native", "GPU_ARCHS='native'"),
        ("--gpu-architecture=compute_80 --gpu-code=sm_80", "GPU_ARCHS='80-real'"),
        (
            r"-gencode arch=compute_75,code=compute_75 --generate-code=arch=compute_80,code=\"sm_80,compute_80\""
            " -gencode=arch=compute_90,code=[sm_90,compute_90]",
            "GPU_ARCHS='75-virtual 80+PTX 90'",
        ),
        ("-arch=sm_20", "do not build sm_20"),
        ("-arch=sm_70", "GPU_ARCHS has 70, which CUDA 13.0 does not build"),
        ('-Xcompiler "-Wall -fopenmp",-g -O 2', "CXXFLAGS=['-Wall', '-fopenmp', '-g', '-O2']"),
        ("-lineinfo -maxrregcount 32 -t 4 -m64", "NVCCFLAGS=['-lineinfo', '-maxrregcount', '32']"),
        (
            "-l cublas,cufft -Xlinker -rpath,/usr/local/cuda/lib64",
            "accel'], LIBS=['cublas', 'cufft'])",
        ),
        ("-lm `pkg-config --libs fmt` -ldl", "LIBS=['m', 'fmt', 'dl']"),
        ("-DWHO=`whoami`", "-DWHO=`whoami` is left out"),
    ],
)
def test_nvccs_flags(project, flags, expected):
    if "pkg-config" in flags:
        need("pkg-config")
    assert expected in printed(project, f"app:\n\tnvcc {flags} a.cu -o app\n", files=["a.cu"]).text


def test_cxx_flags_that_would_change_a_cuda_file_do_not_reach_it(project):
    makefile = "app:\n\tg++ -std=c++11 -c a.cpp b.cpp\n\tnvcc -c k.cu\n\tnvcc a.o b.o k.o -o app\n"
    project.write({"Makefile": makefile, "a.cpp": "", "b.cpp": "", "k.cu": ""})
    project.cli("init")
    compiles = [line for line in project.scons("-n").stdout.splitlines() if " -c " in line]
    assert {line.split()[-1]: "c++11" in line for line in compiles} == {
        "a.cpp": True,
        "b.cpp": True,
        "k.cu": False,
    }


def test_fortran_in_make_order_becomes_a_glob(project):
    need("gfortran")
    project.write(
        {
            "z.f90": f"module z\ninteger, parameter :: n = {' ' * 132}7\nend module\n",
            "m.f90": "module m\nuse z\nend module\n",
            "a.f90": "program a\nuse m\nprint '(i0,i2)', n, kind(1.0)\nend program\n",
            "Makefile": "app:\n\tpgfortran -r8 -Mfoo -module mods z.f90 m.f90 a.f90 -o app\n",
        }
    )
    said = project.cli("init").stdout
    assert "Glob('*.f90')" in said
    assert "-Mfoo is left out" in said
    project.scons()
    assert project.run("./app").stdout == "7 8\n"


def test_what_is_not_carried_over_is_listed(project):
    makefile = (
        "$(info gcc is great)\nV = $(shell date +%Y)\n"
        "app: table.c\n\tgcc -DV=$(V) a.c table.c -o app\n\t./app\n"
        "table.c:\n\tpython3 gen.py >$@\ninstall:\n\tcp app /nowhere\n"
    )
    notes = printed(project, makefile, files=["a.c", "table.c"]).stderr
    assert "Makefile:7: `python3 gen.py` is left out" in notes  # SCons would delete table.c.
    assert "scons run=app" in notes
    assert "$(shell date +%Y) ran once" in notes
    assert "Goals that were not read: install." in notes
    assert "great" not in notes


def test_goals_and_variables_go_to_make(project):
    makefile = "ifndef O\n$(error set O)\nendif\nhelp:\n\techo\napp:\n\tgcc -O$(O) a.c -o app\n"
    refusal = printed(project, makefile, files=["a.c"], status=2).stderr
    assert "set O" in refusal
    assert "scons-accel init GOAL NAME=VALUE" in refusal
    assert "CFLAGS=['-O1']" in printed(project, makefile, "app", "O=1").stdout


def test_without_make_the_sources_are_offered(project):
    refusal = printed(project, "", PATH=os.path.dirname(project.path), status=2).stderr
    assert "scons-accel init --no-make" in refusal


def test_one_object_in_a_static_and_a_versioned_shared_library(project):
    makefile = (
        "all: f.o\n\tar rcs libf.a f.o\n\tgcc -shared f.o -o libf.so.1.2\n"
        "\tgcc -shared f.o -o plugin.so\nCFLAGS = -fPIC\n"
    )
    project.write({"a b/Makefile": makefile, "a b/f.c": "int f;\n"})
    project.cli("init", cwd="a b")
    assert "warning" not in project.scons(cwd="a b").text
    assert {"libf.a", "libf.so.1.2", "plugin.so"} <= set(os.listdir(project / "a b"))
