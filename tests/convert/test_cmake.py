"""init asks CMake for its commands, and what it writes builds the same programs."""

import os
import sysconfig

import pytest

from support import KERNEL, MAIN, dynamic, images, need

SAME = "Compared with CMake: no compile or link differs"
START = "cmake_minimum_required(VERSION 3.20)\n"


@pytest.fixture(autouse=True)
def cmake(project):
    need("make")
    project.environ["PATH"] = f"{sysconfig.get_path('scripts')}:{project.environ['PATH']}"


def convert(project, *words, cwd="."):
    said = project.cli("init", *words, cwd=cwd).stdout
    assert SAME in said, said
    assert "scons-accel-init-" not in said
    assert "warning" not in project.scons("-j2", cwd=cwd).text
    return said


def test_cuda_with_libraries_a_device_link_and_options_from_the_wheels(project):
    lists = """
        project(demo CXX CUDA)
        option(FAST "" OFF)
        find_package(CUDAToolkit REQUIRED)
        set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
        add_subdirectory(lib)
        add_executable(app main.cu as_cuda.cpp host.cpp)
        set_source_files_properties(as_cuda.cpp PROPERTIES LANGUAGE CUDA)
        target_compile_definitions(app PRIVATE SPEED=$<BOOL:${FAST}>)
        target_link_libraries(app forces CUDA::cublas)
        add_executable(unused EXCLUDE_FROM_ALL absent.cpp)
    """
    project.write(
        {
            "CMakeLists.txt": START + lists,
            "absent.cpp": "#error",
            "lib/CMakeLists.txt": "add_library(forces f.cu)\ntarget_include_directories(forces PUBLIC inc)",
            "lib/inc/f.h": "__device__ int f();\n",
            "lib/f.cu": "#include <f.h>\n__device__ int f() { return 1; }\n",
            "as_cuda.cpp": "#include <f.h>\n" + KERNEL.replace("= 1", "= f()"),
            "host.cpp": "#include <cublas_v2.h>\n#ifdef __CUDACC__\n#error\n#endif\nauto use = cublasCreate;\n",
            "main.cu": '#include <cstdio>\nint main() { printf("%d", SPEED); }\n',
        }
    )
    before = set(project.path.rglob("*"))
    said = convert(project, "-DFAST=ON", "-D", "CMAKE_CUDA_ARCHITECTURES=80-real;90", "-DFSAT=1")
    assert "CMake did not use -DFSAT" in said
    assert "site-packages" not in said
    assert project.run("build/app").stdout == "1"
    assert {"sm_80.cubin", "sm_90.cubin"} <= set(images(project / "build/app"))
    new = {
        path.relative_to(project.path).parts[0] for path in set(project.path.rglob("*")) - before
    }
    assert new <= {"SConstruct", "build", ".sconsign.dblite", ".sconsign.accel"}


def test_configured_and_generated_files_in_a_path_with_a_blank(project):
    lists = """
        project(demo VERSION 1.2.3 LANGUAGES C)
        configure_file(config.h.in inc/config.h)
        file(WRITE ${CMAKE_BINARY_DIR}/one.c "int one = 1;")
        file(COPY input.txt DESTINATION ${CMAKE_BINARY_DIR})
        add_executable(gen gen.c)
        add_custom_command(OUTPUT table.c inc/table.h DEPENDS gen
            COMMAND gen > table.c COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/t.h inc/table.h)
        add_library(f SHARED ../common/f.c)
        set_target_properties(f PROPERTIES VERSION 1.2.3 SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY lib)
        add_executable(app main.c table.c inc/table.h ${CMAKE_BINARY_DIR}/one.c)
        target_include_directories(app SYSTEM PRIVATE ${CMAKE_BINARY_DIR}/inc)
        target_link_libraries(app f)
        add_custom_command(TARGET app POST_BUILD
            COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_SOURCE_DIR}/data data)
        install(TARGETS app)
        enable_testing()
    """
    main = """
        #include <stdio.h>
        #include "config.h"
        #include "table.h"
        int f(void); extern int one;
        int main() { printf("%s %s %d", VERSION, BUILD, f() + one + t); }
    """
    files = {
        "CMakeLists.txt": START + lists,
        "config.h.in": '#define VERSION "@PROJECT_VERSION@"\n#define BUILD "@CMAKE_BINARY_DIR@"\n',
        "gen.c": '#include <stdio.h>\nint main() { puts("int t = 10;"); }',
        "t.h": "extern int t;",
        "../common/f.c": "int f(void) { return 100; }",
        "main.c": main,
        "input.txt": "",
        "data/x": "",
    }
    project.write({f"a b/{name}": text for name, text in files.items()})
    said = convert(project, cwd="a b")
    assert "CMake's tests are left out" in said
    assert "CMake's install rules are left out" in said
    assert project.run(project / "a b/build/app").stdout == f"1.2.3 {project / 'a b/build'} 111"
    assert "libf.so.1" in dynamic(project / "a b/build/app").needed
    assert all((project / "a b/build" / name).exists() for name in ("input.txt", "data/x"))
    assert os.listdir(project / "common") == ["f.c"]


def test_fortran_modules_across_targets(project):
    need("gfortran")
    lists = """
        project(demo Fortran)
        foreach(n 4 8)
          add_library(k${n} kinds.F90)
          target_compile_definitions(k${n} PRIVATE N=${n})
          set_target_properties(k${n} PROPERTIES Fortran_MODULE_DIRECTORY mod${n})
          target_include_directories(k${n} PUBLIC ${CMAKE_BINARY_DIR}/mod${n})
          add_executable(app${n} main.f90)
          target_link_libraries(app${n} k${n})
        endforeach()
    """
    project.write(
        {
            "CMakeLists.txt": START + lists,
            "kinds.F90": "module kinds\ninteger, parameter :: n = N\nend module\n",
            "main.f90": "program p\nuse kinds\nprint '(i0)', n\nend program\n",
        }
    )
    convert(project)
    assert [project.run(f"build/app{n}").stdout for n in (4, 8)] == ["4\n", "8\n"]


ONE_PROGRAM = {"CMakeLists.txt": START + "project(a C)\nadd_executable(app a.c)\n", "a.c": MAIN}


@pytest.mark.parametrize("folder", ["build", "."])
def test_a_build_of_cmakes_is_left_alone(project, folder):
    project.write(ONE_PROGRAM)
    project.run("cmake", "-S", ".", "-B", folder)
    before = {p: p.read_bytes() for p in project.path.rglob("*") if p.is_file()}
    convert(project)
    assert all(path.read_bytes() == content for path, content in before.items())
    project.run("build-scons/app" if folder == "build" else "build/app")


def test_a_makefile_comes_first_unless_cmake_is_asked_for(project):
    project.write({**ONE_PROGRAM, "Makefile": b"other:\n\tgcc a.c -o other\n"})
    first = project.cli("init", "--print")
    assert "'other'" in first.stdout
    assert "scons-accel init --cmake" in first.stderr
    assert "'build/app'" in project.cli("init", "--print", "--cmake").stdout
    assert "'-O3'" in project.cli("init", "--print", "-DCMAKE_BUILD_TYPE=Release").stdout


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "Choose a MODEL"),
        (["MODEL=a"], "Type: scons-accel init -DMODEL=a"),
        (["-DMODEL=a", "absent"], "absent builds nothing that init knows"),
        (["-DMODEL=a", "--no-make"], "-DMODEL=a is meant for CMake"),
    ],
)
def test_a_refusal_says_what_to_type_and_writes_nothing(project, words, expected):
    check = 'if(NOT MODEL)\nmessage(FATAL_ERROR "Choose a MODEL")\nendif()\n'
    project.write({**ONE_PROGRAM, "CMakeLists.txt": ONE_PROGRAM["CMakeLists.txt"] + check})
    assert expected in project.cli("init", *words, status=2).stderr
    assert sorted(os.listdir(project.path)) == ["CMakeLists.txt", "a.c"]


def test_a_folder_named_configured_is_not_written_into(project):
    lists = START + "project(a C)\nconfigure_file(a.c b.c)\nadd_executable(app b.c)\n"
    project.write({"CMakeLists.txt": lists, "a.c": MAIN, "configured/mine": ""})
    assert "configured is here already" in project.cli("init", status=2).stderr
    assert not (project / "SConstruct").exists()
