"""UsePackage, and NVIDIA's separate libraries."""

import sysconfig

import pytest

from scons_accel.toolchain.cuda import separate_libraries
from scons_accel.toolchain.cuda.toolkit import Toolkit
from support import CUDA13, KERNEL, MAIN, ROOT, dynamic, need

SCRIPTS = sysconfig.get_path("scripts")
CMAKE = f"{SCRIPTS}/cmake"
DEBIAN = """
    #include <Eigen/Core>
    #include <fmt/core.h>
    #include <hdf5.h>
    int main() { fmt::print("{} {}", Eigen::Vector2i(1, 2).sum(), H5open()); }
"""
NCCL_USER = "#include <nccl.h>\nint main() { return ncclRelease() != NCCL_RELEASE; }\n"


def install(project, prefix, release, name="nccl"):
    """A header and a library that has only its versioned name, as in NVIDIA's wheels."""
    header = f'#define NCCL_RELEASE {release}\nint ncclRelease(void) __asm__("ncclRelease");\n'
    files = [f"{prefix}/include/{name}.h", f"{prefix}/lib/lib{name}.so.2"]
    code = f"int ncclRelease(void) {{ return {release}; }}"
    project.write({files[0]: header, files[1]: "", "../library.c": code})
    project.run("gcc", "-shared", f"-Wl,-soname,lib{name}.so.2", "../library.c", "-o", files[1])
    return files


def install_wheel(project, wheel, release):
    files = install(project, "../site/nvidia/nccl", release)
    record = "".join(f"{file.removeprefix('../site/')},,\n" for file in files)
    project.write({f"../site/{wheel}-2.{release}.dist-info/RECORD": record})
    project.environ["PYTHONPATH"] = f"{ROOT / 'src'}:{project.path.parent / 'site'}"


def test_debians_packages(project):
    need("pkg-config")
    need(CMAKE)
    project.write({"main.cpp": DEBIAN})
    project.sconstruct("""
        print(env.UsePackage('hdf5', '>=1.8').origin)
        print(env.UsePackage('Eigen3', '>=3.3', method='cmake').origin)
        env.UsePackage('fmt')
        env.Program('app', 'main.cpp', LIBS=['m'])
    """)
    text = project.scons(PATH=f"{SCRIPTS}:/usr/bin:/bin").text
    assert "hdf5.pc" in text
    assert "Eigen3Config.cmake" in text
    assert project.run(project / "app").stdout == "3 0"


def test_cmake_runs_only_when_its_answer_may_change(project):
    def config(prefix, value):
        text = f"""
            add_library(toy::toy INTERFACE IMPORTED)
            set_property(TARGET toy::toy PROPERTY INTERFACE_COMPILE_DEFINITIONS "TEXT=\\"{value}\\"")
        """
        project.write({f"../{prefix}/lib/cmake/toy/toyConfig.cmake": text})

    def built():
        project.scons()
        return project.run(project / "app").stdout, len((project / "runs").read_text())

    top = project.path.parent
    wrapper = f'#!/bin/sh\necho >>"{project / "runs"}"\nexec "{need(CMAKE)}" "$@"\n'
    project.write({"../tools/bin/cmake": wrapper})
    (top / "tools/bin/cmake").chmod(0o755)
    project.environ["PATH"] = f"{top}/tools/bin:/usr/bin:/bin"
    project.environ["CMAKE_PREFIX_PATH"] = f"{top}/first one:{top}/second"
    project.write({"main.c": '#include <stdio.h>\nint main() { printf("%s", TEXT); }'})
    project.sconstruct("env.UsePackage('toy'); env.Program('app', 'main.c')")
    config("second", "a b")
    assert built() == ("a b", 1)
    assert built() == ("a b", 1)
    config("second", "edited")
    assert built() == ("edited", 2)
    config("first one", "hides it")
    assert built() == ("hides it", 3)
    config("first one", "$ENV{TOYKIND}")
    for kind, runs in (("fast", 4), ("exact", 5), ("exact", 5), ("fast", 5)):
        project.environ["TOYKIND"] = kind
        assert built() == (kind, runs)


def test_a_changed_archive_or_pc_file_is_seen(project):
    def package(value, offset):
        text = "Name: toy\nDescription: toy\nVersion: 1\nLibs: -L${pcfiledir}/.. -ltoy\n"
        project.write({"toy.c": f"int toy(void) {{ return {value}; }}"})
        if offset is not None:
            project.write({"../toy/lib/pkgconfig/toy.pc": f"{text}Cflags: -DOFFSET={offset}\n"})
        project.run("gcc", "-c", "toy.c")
        project.run("ar", "rcs", "../toy/lib/libtoy.a", "toy.o")
        project.scons(toy_ROOT=project / "../toy")
        return project.run(project / "app", status=None).returncode

    project.write({"main.c": "int toy(void);\nint main() { return toy() + OFFSET; }"})
    project.sconstruct("env.UsePackage('toy'); env.Program('app', 'main.c')")
    assert [package(1, 10), package(2, None), package(2, 20)] == [11, 12, 22]


def test_a_package_that_is_missing(project):
    project.sconstruct("""
        assert env.UsePackage('nothing', method='pkg-config', required=False) is None
        env.UsePackage('fmt', '>=999', method='pkg-config')
    """)
    text = project.scons(status=2).text
    assert "fmt >=999 was not found" in text
    assert "fmt.pc has version" in text
    assert "CMAKE_PREFIX_PATH=DIR" in text
    assert 'SConstruct", line 4.' in text and "errors.py" not in text
    project.scons("-c")


def test_a_package_in_a_wheel(project):
    install_wheel(project, "nvidia_nccl_cu13", 7)
    project.write({"main.c": NCCL_USER})
    project.sconstruct("""
        env.UsePackage('nvidia-nccl-cu13', '2.7', method='wheel')
        env.Program('app', 'main.c')
    """)
    project.scons()
    project.run(project / "app")


def test_a_separate_library_follows_the_shell(project):
    """The header and the library are of one release, wherever they come from."""
    install_wheel(project, "nvidia_nccl_cu13", 1)
    install(project, "../a module", 2)
    project.write({"main.c": NCCL_USER, "kernel.cu": "#include <nccl.h>\n" + KERNEL})
    project.sconstruct("env.Program('app', ['main.c', 'kernel.cu'], LIBS=['nccl'])")
    top = project.path.parent
    for home, folder in ((None, "site/nvidia/nccl/lib"), (top / "a module", "a module/lib")):
        project.scons(NCCL_HOME=home)
        project.run(project / "app")
        assert str(top / folder) in dynamic(project / "app").runpath
    project.scons("-q", NCCL_HOME=top / "a module")


@pytest.mark.parametrize("variable", ["CONDA_PREFIX", "CMAKE_PREFIX_PATH", "LD_LIBRARY_PATH"])
def test_a_separate_library_in_a_prefix(project, variable):
    install(project, "../prefix", 3, "cudnn")
    project.write({"main.c": NCCL_USER.replace("nccl.h", "cudnn.h")})
    project.sconstruct("env.Program('app', 'main.c', LIBS=['cudnn'])")
    folder = "prefix/lib" if "LIBRARY" in variable else "prefix"
    project.scons(**{variable: project.path.parent / folder})
    project.run(project / "app")


@pytest.mark.parametrize("source", ["main.c", "main.cu"])
def test_the_toolkits_own_copy_of_a_header_does_not_hide_the_librarys(project, source):
    toolkit = project.path.parent / "toolkit"
    project.run("cp", "-rs", CUDA13, toolkit)
    project.run("cp", "--remove-destination", CUDA13 / "bin/nvcc", toolkit / "bin")
    install(project, "../toolkit", 1)
    install(project, "../module", 2)
    project.write({source: NCCL_USER})
    project.sconstruct(f"env.Program('app', '{source}', LIBS=['nccl'])")
    shell = {"PATH": f"{toolkit}/bin:/usr/bin:/bin", "NCCL_HOME": project.path.parent / "module"}
    project.scons(**shell)
    project.run(project / "app")
    project.write({"../module/include/cuda_runtime_api.h": "#define CUDART_VERSION 12040\n"})
    assert "are not the same" in project.scons(status=2, **shell).text


def test_a_separate_library_in_the_hpc_sdk(project):
    for release in ("12.9", "13.0"):
        install(project, f"sdk/comm_libs/{release}/nccl", 1)
    toolkit = Toolkit("nvcc", "12.9.86", str(project / "sdk/cuda/12.9"), (), (), (), "")
    home = project / "sdk/comm_libs/12.9/nccl"
    installation = separate_libraries.find("nccl", (), toolkit, {})
    assert installation == (f"{home}/lib/libnccl.so.2", f"{home}/include")


def test_a_separate_library_finds_the_toolkits(project):
    """As cuTENSOR does, it needs cuBLAS and has no RUNPATH that leads there."""
    code = "int cublasGetProperty(int, int*);\nint get(void) { int n; return cublasGetProperty(0, &n); }"
    project.write({"tensor.c": code, "main.c": "int get(void);\nint main() { return get(); }"})
    library, cublas = "../home/lib/libcutensor.so", CUDA13 / "lib/libcublas.so.13"
    project.write({library: ""})
    project.run("gcc", "-shared", "-fPIC", "tensor.c", cublas, "-o", library)
    project.sconstruct("env.Program('app', 'main.c', LIBS=['cutensor'])")
    project.scons(CUTENSOR_HOME=project / "../home")
    project.run(project / "app")


def test_a_wheel_for_another_cuda_is_not_taken(project):
    install_wheel(project, "nvidia_nccl_cu12", 1)
    project.write({"main.c": NCCL_USER, "other.c": MAIN})
    project.sconstruct("for name in ('main', 'other'): env.Program(f'{name}.c', LIBS=['nccl'])")
    for target, fault in (("main", "includes nccl.h"), ("other", "LIBS names nccl")):
        text = project.scons(target, status=2).text
        assert fault in text
        assert "install nvidia-nccl-cu13" in text


@pytest.mark.parametrize("source", ["a.c", "a.cu"])
def test_a_missing_header_of_the_toolkit(project, source):
    project.write({source: "#ifdef JPEG\n#include <nvjpeg.h>\n#endif\n#error another fault\n"})
    project.sconstruct(f"env.Object('{source}', CPPDEFINES=list(ARGUMENTS))")
    assert "cuda-toolkit[cudart,nvjpeg]==13." in project.scons("JPEG=1", status=2).text
    assert "nvjpeg" not in project.scons(status=2).text


def test_a_library_from_conda_brings_its_newer_libstdcxx(project):
    install(project, "../conda", 1)
    project.write(
        {
            "../conda/conda-meta/history": "",
            "../runtime.c": "int newer(void) { return 7; }",
            "../library.c": "int newer(void); int ncclRelease(void) { return newer(); }",
            "main.cpp": "#include <nccl.h>\nint main() { return ncclRelease() != 7; }",
        }
    )
    runtime, library = "../conda/lib/libstdc++.so.6", "../conda/lib/libnccl.so.2"
    project.run("gcc", "-shared", "-Wl,-soname,libstdc++.so.6", "../runtime.c", "-o", runtime)
    project.run(
        "gcc", "-shared", "-Wl,-soname,libnccl.so.2", "../library.c", runtime, "-o", library
    )
    project.sconstruct("env.Program('app', 'main.cpp', LIBS=['nccl'])")
    project.scons(CONDA_PREFIX=project.path.parent / "conda")
    project.run(project / "app")
