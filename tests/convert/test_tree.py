"""init works from the sources where there is no Makefile."""

import pytest

from support import KERNEL, MAIN, dynamic, images


def test_headers_libraries_and_relocatable_code_are_found(project):
    project.write(
        {
            "include/lib/f.cuh": "__device__ int f(int x);\n",
            "src/f.cu": '#include "lib/f.cuh"\n__device__ int f(int x) { return x; }\n',
            "src/part.cu": "__global__ void k(int* p) { *p = f(1); }\n",
            "src/main.cu": '#include <cufft.h>\n#include <lib/f.cuh>\n#include "part.cu"\n'
            "int main() { int v; return cufftGetVersion(&v); }\n",
            "build/stale.cu": MAIN,
        }
    )
    assert "env.Program('build/project', ['src/f.cu', 'src/main.cu'])" in project.cli("init").stdout
    project.scons()
    assert "sm_90.cubin" in images(project / "build/project")
    project.run("build/project")


def test_each_main_is_a_program_with_the_sources_it_needs(project):
    project.write(
        {
            "src/main.c": '#include "twice.h"\nint main() { return twice(1); }\n',
            "src/twice.h": "int twice(int);\n",
            "src/twice.c": "int twice(int x) { return 2 * x; } // int main() {}\n",
            "tests/check.c": '#include "twice.h"\nint main() { return twice(2); }\n',
        }
    )
    project.cli("init")
    assert "warning" not in project.scons().text
    statuses = [project.run(f"build/{n}", status=None).returncode for n in ("project", "check")]
    assert statuses == [2, 4]


def test_sources_without_a_main_are_a_library(project):
    project.write({"k.cu": '#include "elsewhere.h"\n__global__ void k() { k<<<1, 1>>>(); }\n'})
    said = project.cli("init").stdout
    assert "env.StaticLibrary('build/project', 'k.cu')" in said
    assert "CUDA_RDC=True" in said
    assert "elsewhere.h was not found" in said


def test_an_empty_folder_is_an_error(project):
    assert "no C, C++, CUDA or Fortran source" in project.cli("init", status=2).stderr
    assert not (project / "SConstruct").exists()


def status(project, program, **options):
    return project.run(program, status=None, **options).returncode


def test_without_gcc_the_error_says_what_to_load(project):
    project.write({"main.c": MAIN})
    assert "module load gcc" in project.cli("init", status=2, PATH="/nowhere").stderr


def test_a_main_counts_only_if_the_preprocessor_keeps_it(project):
    project.write(
        {
            "config.h": "#include <limits.h>\n#define WITH_TOOL (INT_MAX > 0)\n",
            "util.c": "int f(void) { return 3; }\n#ifdef SELF_TEST\nint main() {}\n#endif\n",
            "app.c": "int f(void);\nmain() { return f(); }\n",
            "tool.cpp": '\ufeff#include "config.h"\r\n#define ENTRY main\r\n#if WITH_TOOL\r\n'
            'extern "C" int f();\r\nint ENTRY() { return f() + 1; }\r\n#endif\r\n',
        }
    )
    assert "The main program in util.c seems to be under an #if" in project.cli("init").stdout
    project.scons()
    assert sorted(path.name for path in (project / "build").iterdir()) == ["app", "tool"]
    assert [status(project, "build/app"), status(project, "build/tool")] == [3, 4]


@pytest.mark.parametrize("suffix", ["F90", "f90"])
def test_a_fortran_self_test_is_no_program(project, suffix):
    project.write(
        {
            f"util.{suffix}": "module util\ninteger :: n = 5\nend module\n"
            "#ifdef SELF_TEST\nprogram self_test\nend program\n#endif\n",
            "app.f90": "use util\nstop n\nend\n",
        }
    )
    assert f"main program in util.{suffix}" in project.cli("init").stdout
    project.scons()
    assert status(project, "build/app") == 5


def test_each_fortran_program_gets_its_own_module_also_in_shared_sources(project):
    project.write(
        {
            "lib/solver.f90": "module solver\nuse params\ninteger :: twice = 2 * n\nend module\n",
            "lib/report.f90": "subroutine report()\nuse solver\nstop twice\nend\n",
            "lib/other.f90": "module other\nend module\n",
        }
    )
    for n, name in enumerate("ab", 1):
        project.write(
            {
                f"{name}/params.f90": f"module params\ninteger, parameter :: n = {n}\nend\n",
                f"{name}/main.f90": "program p\nuse other\ncall report()\nend\n",
            }
        )
    assert "also defines" not in project.cli("init").stdout
    project.scons("-j2")
    assert [status(project, "build/a"), status(project, "build/b")] == [2, 4]
    assert "up to date" in project.scons().text


def test_fortran_variants_in_one_folder_go_with_the_program_of_their_name(project):
    for size in 4, 8:
        project.write(
            {
                f"kinds_r{size}.f90": f"module kinds\ninteger, parameter :: wp = {size}\nend\n",
                f"run_r{size}.f90": "program p\nuse kinds\nstop wp\nend\n",
            }
        )
    assert (
        "run_r8 has kinds_r8.f90, and not what also defines module kinds"
        in project.cli("init").stdout
    )
    project.scons()
    assert [status(project, "build/run_r4"), status(project, "build/run_r8")] == [4, 8]


def test_a_module_of_another_program_brings_one_of_its_submodules(project):
    body = "submodule (api) {}\ncontains\nmodule procedure go\nstop {}\nend procedure\nend\n"
    project.write(
        {
            "a/api.f90": "module api\ninterface\nmodule subroutine go()\nend subroutine\n"
            "end interface\nend\n",
            "a/fast.f90": body.format("fast", 6),
            "a/slow.f90": body.format("slow", 7),
            "a/main.f90": "program p\nend\n",
            "b/main.f90": "program p\nuse api\ncall go()\nend\n",
        }
    )
    assert "a/fast.f90, and not what also defines go: a/slow.f90" in project.cli("init").stdout
    project.scons()
    assert status(project, "build/b") == 6


def test_of_back_ends_one_is_linked_and_the_others_are_listed(project):
    project.write(
        {
            "main.cpp": "int solve(int);\nint main() { return solve(0); }\n",
            "cpu/solve.cpp": "int solve(int n) { return 1; }\n",
            "gpu/solve.cu": "int solve(int size) { return 2; }\n",
        }
    )
    assert (
        "gpu/solve.cu, and not what also defines solve: cpu/solve.cpp" in project.cli("init").stdout
    )
    project.scons()
    assert status(project, "build/project") == 2


def test_what_may_repeat_is_no_other_back_end(project):
    repeated = """
        static int a(); int a() { return 0; }
        inline int b() { return 0; }
        namespace { int c() { return 0; } }
        template <class T> int d(T) { return 0; }
        __attribute__((weak)) int e() { return 0; }
        int size(real x) { return sizeof x; }
    """
    project.write(
        {
            "single.cpp": "typedef float real;" + repeated,
            "double.cpp": "using real = double;" + repeated,
            "wrap.c": "void step_(void); void step(void) { step_(); }\n",
            "kernel.f90": "subroutine step()\nend\n",
            "main.cpp": "int size(float), size(double);\n"
            "int main() { return size(1.f) + size(1.); }\n",
        }
    )
    assert "to check" not in project.cli("init").stdout
    project.scons()
    assert status(project, "build/project") == 12


def test_a_source_that_a_test_includes_is_still_linked_where_it_is_needed(project):
    project.write(
        {
            "util.c": "int f(void) { return 9; }\n",
            "check.c": '#include "util.c"\nint main() { return f() + 1; }\n',
            "app.c": "int f(void);\nint main() { return f(); }\n",
        }
    )
    project.cli("init")
    project.scons()
    assert [status(project, "build/app"), status(project, "build/check")] == [9, 10]


@pytest.mark.parametrize(
    ("header", "body", "libs"),
    [
        ("cuda.h", "cuInit(0);", "['cuda']"),
        ("cuda.h", "cudaFree(0); cuCadd(a, b); /* cuInit(0); */", None),
        ("nvJitLink.h", "", "['nvJitLink']"),
        ("nvFatbin.h", "", "['nvfatbin']"),
        ("cufftXt.h", "cufftXtSetCallback(p, f, t, 0);", "['cufft_static']"),
        ("cufftXt.h", "cufftXtSetJITCallback(p, n, f, s, t, 0);", "['cufft']"),
    ],
)
def test_libraries_follow_from_headers_and_calls(project, header, body, libs):
    project.write({"main.cu": f"#include <{header}>\nint main() {{ {body} }}\n"})
    text = project.cli("init", "--print").stdout
    assert f"LIBS={libs}" in text if libs else "LIBS" not in text
    assert ("CUDA_RDC=True" in text) == ("cufftXtSetCallback" in body)


def test_a_library_under_an_if_that_is_off_is_left_out_and_listed(project):
    project.write(
        {
            "main.c": "#ifdef USE_NCCL\n#include <nccl.h>\n#endif\n#include <cuda.h>\n"
            "#if CUDA_VERSION >= 12000\n#include <nvrtc.h>\n#endif\n" + MAIN
        }
    )
    done = project.cli("init", "--print")
    assert "LIBS=['nvrtc']" in done.stdout
    assert "nccl.h is included under an #if that is off" in done.stderr


LOADER = """
    #include <cuda.h>
    #include <stdio.h>
    #ifdef __LP64__
    #define IMAGE "{}"
    #else
    #define IMAGE "add32.ptx"
    #endif
    int main(int argc, char** argv) {{
        CUmodule module;
        return argc > 1 ? cuModuleLoad(&module, IMAGE) : !fopen(IMAGE, "r");
    }}
"""


@pytest.mark.parametrize("name", ["add64.fatbin", "data/add.sm_90.cubin", "add.ptx"])
def test_an_image_that_the_host_names_is_built_and_not_linked(project, name):
    project.write({"src/main.cpp": LOADER.format(name), "src/add.cu": KERNEL})
    said = project.cli("init").stdout
    assert f"names {name}, so that is built from src/add.cu" in said
    assert "add32" not in said
    project.scons("gpu_archs=90")
    assert not images(project / "build/project")
    assert "libcuda.so.1" in dynamic(project / "build/project").needed
    image = (project / "build" / name).read_bytes()
    assert image == (project / name).read_bytes()
    assert {"fatbin": b"\x50\xed\x55\xba", "cubin": b"\x7fELF", "ptx": b".target sm_90"}[
        name.rpartition(".")[2]
    ] in image


def test_ptx_builds_where_the_other_code_is_for_several_gpus(project):
    project.write({"main.cu": LOADER.format("add.ptx") + KERNEL, "add.cu": KERNEL})
    project.cli("init")
    project.scons(CUDAARCHS="80;90")
    assert ".target sm_75" in (project / "add.ptx").read_text()
    assert {"sm_80.cubin", "sm_90.cubin"} <= images(project / "build/project")


def test_an_image_that_is_there_already_is_not_overwritten(project):
    project.write({"main.cpp": LOADER.format("add.ptx"), "add.cu": KERNEL, "add.ptx": "mine"})
    assert "run the program in build/" in project.cli("init").stdout
    project.scons()
    project.scons("-c")
    assert (project / "add.ptx").read_text() == "mine"


def test_programs_that_mean_different_images_by_one_name_get_their_own_folders(project):
    for name in "one", "two":
        kernel = f'extern "C" __global__ void {name}() {{}}\n'
        project.write({f"{name}/main.cpp": LOADER.format("k.ptx"), f"{name}/k.cu": kernel})
    project.cli("init")
    project.scons()
    for name in "one", "two":
        assert f".entry {name}" in (project / f"build/{name}/k.ptx").read_text()
        assert (project / f"build/{name}/{name}").is_file()


def test_an_image_that_cannot_be_placed_is_listed(project):
    project.write({"main.cpp": LOADER.format("other.cubin"), "add.cu": KERNEL})
    assert "names other.cubin, and no source seems to be for it" in project.cli("init").stdout


def test_a_source_for_nvrtc_is_not_compiled_and_is_found_with_its_headers(project):
    project.write(
        {
            "include/real.h": "typedef float real;\n",
            "src/scale.cu": '#include "real.h"\n__global__ void k(real* p) { *p = FACTOR; }\n',
            "src/linked.cu": "#include <stdio.h>\nint early = puts(__FILE__);\n",
            "src/main.cpp": """
                #include <nvrtc.h>
                #include <fstream>
                #include <string>
                int main() {
                    std::string text;
                    if (!std::getline(std::ifstream("scale" ".cu"), text, '\\0')) return 99;
                    const char* options[] = {"-DFACTOR=2", "-I."};
                    nvrtcProgram program;
                    nvrtcCreateProgram(&program, text.c_str(), "label.cu", 0, 0, 0);
                    return nvrtcCompileProgram(program, 2, options);
                }
            """,
        }
    )
    assert "Run the program in build/" in project.cli("init").stdout
    project.scons()
    done = project.run("./project", cwd="build")
    assert "linked.cu" in done.stdout


def test_an_image_of_another_name_is_known_by_its_kernel(project):
    host = LOADER.format("module.ptx") + 'const char* entry = "kernel";\n'
    project.write({"main.cpp": host, "add.cu": KERNEL, "other.cu": "__global__ void k() {}\n"})
    text = project.cli("init", "--print").stdout
    assert "env.Ptx('build/module.ptx', 'add.cu'" in text
    assert "['main.cpp', 'other.cu']" in text


def test_a_fatbin_for_a_cufft_callback_holds_lto_ir(project):
    project.write(
        {
            "main.cu": '#include <cufftXt.h>\nconst char* file = "load.fatbin";\n'
            'int main() { return cufftXtSetJITCallback(0, "load", 0, 0, CUFFT_CB_LD_REAL, 0); }\n',
            "load.cu": "__device__ float load(void*, unsigned long long, void*, void*)"
            " { return 1; }\n",
        }
    )
    project.cli("init")
    project.scons()
    assert "lto_90" in project.cli("inspect", "build/load.fatbin").stdout
    assert "sm_90.cubin" in images(project / "main.o")


def test_too_many_sources_are_refused(project):
    project.write({f"{number}.c": "" for number in range(2001)})
    assert "2,000 at most" in project.cli("init", status=2).stderr
