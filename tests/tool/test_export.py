"""An exported library is used by g++ through pkg-config, and by CMake."""

import shlex
import shutil
import sysconfig

import pytest

from support import MAIN, dynamic, images, need

CMAKE = f"{sysconfig.get_path('scripts')}/cmake"
SOURCES = {
    "include/physics/api.h": "#include <cuda_runtime_api.h>\nint answer();\n",
    "twice.cu": "__device__ int twice(int x) { return 2 * x; }\n",
    "base.cpp": "int base() { return 42; }\n",
    "step.cu": """
        #include <cublas_v2.h>
        __device__ int twice(int);
        int base();
        __global__ void step(int* p) { *p = twice(*p); }
        void launch(int* p) { step<<<1, 1>>>(p); }
        int answer() { int major = 0; cublasGetProperty(MAJOR_VERSION, &major); return base() + !major; }
    """,
}
USER = {
    "user/main.cpp": "#include <physics/api.h>\nint main() { return answer() != ANSWER; }\n",
    "user/CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.21)
        project(user CXX)
        find_package(physics 2 QUIET)
        if(physics_FOUND)
          message(FATAL_ERROR "1.2.0 was taken for 2")
        endif()
        find_package(physics 1.1 REQUIRED)
        add_executable(app main.cpp)
        target_link_libraries(app physics::physics)
    """,
}


@pytest.mark.parametrize("kind", ["Static", "Shared"])
def test_others_can_use_it(project, kind):
    project.write(SOURCES | USER)
    project.sconstruct(f"""
        env.{kind}Library('base/base', 'base.cpp', SHLIBVERSION='3.1')
        library = env.{kind}Library('physics', ['step.cu', 'twice.cu'], CUDA_RDC=True,
                                    LIBS=['base', 'cublas'], LIBPATH='base')
        env.ExportLibrary(library, 'include', version='1.2.0', defines={{'ANSWER': 42}})
    """)
    project.scons("-n", "install", "prefix=../first")
    project.scons("install", "prefix=../first")
    assert project.scons("install", "prefix=../first").stdout == "scons: `install' is up to date.\n"
    prefix = (project / "../first").rename(project.path.parent / "moved tree")
    project.scons("-c")
    shutil.rmtree(project / "include")

    asked = (need("pkg-config"), "--cflags", "--libs", "physics >= 1.2")
    flags = project.run(*asked, PKG_CONFIG_PATH=prefix / "lib/pkgconfig").stdout
    project.run("g++", "user/main.cpp", "-o", "plain", *shlex.split(flags))
    project.run(project / "plain")

    project.run(need(CMAKE), "-S", "user", "-B", "made", f"-DCMAKE_PREFIX_PATH={prefix}")
    project.run(CMAKE, "--build", "made")
    project.run(project / "made/app")
    holder = project / "made/app" if kind == "Static" else prefix / "lib/libphysics.so"
    assert "sm_90.cubin" in images(holder)

    if kind == "Static":  # Its device functions can still be called.
        kernel = "__device__ int twice(int);\n__global__ void own(int* p) { *p = twice(1); }\n"
        project.write({"own.cu": kernel})
        project.sconstruct("""
            env.UsePackage('physics', '1.2')
            env.Program('own', ['user/main.cpp', 'own.cu'], CUDA_RDC=True)
        """)
        project.scons(CMAKE_PREFIX_PATH=prefix)
        project.run(project / "own")


def test_the_static_package_is_static_beside_a_shared_one(project):
    project.write(
        {"a.c": "int a(void) { return 0; }\n", "main.c": "int a(void);\nint main() { return a(); }"}
    )
    project.sconstruct("""
        env.ExportLibrary(env.SharedLibrary('a.c'))
        env.ExportLibrary(env.StaticLibrary('a.c'), name='a_static')
    """)
    project.scons("install", "prefix=prefix")
    asked = (need("pkg-config"), "--libs", "a_static")
    flags = project.run(*asked, PKG_CONFIG_PATH=project / "prefix/lib/pkgconfig").stdout
    project.run("gcc", "main.c", "-o", "app", *shlex.split(flags))
    assert "liba.so" not in dynamic(project / "app").needed


def test_offload_code_is_exported_only_in_a_shared_library(project):
    loop = "#pragma acc parallel loop copyout(p[:9])\nfor (int i = 0; i < 9; i++) p[i] = i;"
    project.write({"a.c": f"void fill(int* p) {{\n{loop}\n}}"})
    project.sconstruct("env.ExportLibrary(env.StaticLibrary('a.c'), prefix='../prefix')")
    assert "Export it as a shared library" in project.scons("install", status=2).text


def test_description_follows_the_sconstruct(project):
    project.write({"a.c": "int a(void) { return 0; }\n", "a.h": ""})
    prefix = project.path.parent / "prefix"
    boxed = project / f"box{prefix}"
    for libs in ([], ["resolv"]):
        project.sconstruct(f"env.ExportLibrary(env.Library('a.c', LIBS={libs}), 'a.h')")
        project.scons("install", "--install-sandbox=box", f"prefix={prefix}")
        text = (boxed / "lib/pkgconfig/a.pc").read_text()
        assert ("-lresolv" in text) == bool(libs)
    assert (boxed / "include/a.h").exists()
    assert not prefix.exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("env.Program('a.c')", "takes one library of this build"),
        ("env.Library('a.c'), version='one'", "version='1.2.0'"),
        ("env.Library('a.c'), packages=['fmt']", "what UsePackage returns"),
    ],
)
def test_bad_arguments(project, call, message):
    project.sconstruct(f"env.ExportLibrary({call})")
    assert message in project.scons(status=2).text


def test_gpu_libraries_of_an_archive_reach_its_program(project):
    call = "#include <cublas_v2.h>\nint major(void) { int n; cublasGetProperty(0, &n); return n; }"
    main = "int major(void);\n" + MAIN.replace("0", "!major()")
    project.write({"blas.c": call, "main.c": main})
    project.sconstruct("""
        env.StaticLibrary('blas', 'blas.c', LIBS=['cublas'])
        env.Program('app', 'main.c', LIBS=['blas'], LIBPATH='.')
    """)
    project.scons()
    project.scons("-q")
    project.run(project / "app")
    assert "libcublas.so.13" in dynamic(project / "app").needed
