"""Device links, the toolkit's libraries, and RUNPATH."""

import struct

import pytest

from scons_accel.binary.reader import read
from support import CUDA12, CUDA13, KERNEL, MAIN, NEWEST_CUDA, dynamic, images, need

CALLEE = "__device__ int twice(int x) { return 2 * x; }\n"
CALLER = """
    __device__ int twice(int);
    __global__ void kernel(int* p) { *p = twice(*p); }
    extern "C" void launch() { kernel<<<1, 1>>>(0); }
"""
C_MAIN = "void launch(void); int main(void) { launch(); return 0; }"


def test_device_call_across_files(project):
    project.write({"callee.cu": CALLEE, "caller.cu": CALLER, "main.c": C_MAIN})
    project.sconstruct("""
        env.Program('app', ['main.c', 'caller.cu'], LIBS=['callee'], LIBPATH=['.'])
        env.Library('callee.cu')
    """)
    failed = project.scons(status=2).text
    assert "calls twice(int), which is in another file" in failed
    assert "cuda_rdc=on" in failed
    for setting in ("cuda_rdc=on", "cuda_lto=on"):
        assert project.scons("-j2", setting).stdout.count(" -dlink ") == 1
        assert "sm_90.cubin" in images(project / "app")
        project.run(project / "app")
        project.scons("-q", setting)


def test_prebuilt_archive_with_relocatable_code(project):
    project.write({"both.cu": CALLEE + CALLER, "main.c": C_MAIN, "plain.c": MAIN})
    project.run("nvcc", "-dc", "-gencode=arch=compute_80,code=sm_80", "both.cu")
    project.run("ar", "rcs", "libvendor.a", "both.o")
    project.sconstruct("""
        env.Append(LINKFLAGS=['-L.', '-Wl,-rpath,/site/mpi'], LIBS=['vendor'])
        env.Program('app', 'main.c')
        env.Program('plain', 'plain.c')
    """)
    assert "cuda" not in project.scons("plain").stdout
    assert "scons gpu_archs=80" in project.scons("app", status=2).text
    project.scons("app", CUDAARCHS=None)
    assert images(project / "app") == {"sm_80.cubin"}
    assert dynamic(project / "app").runpath == ("/site/mpi",)
    project.run(project / "app")


def test_device_link_of_concatenated_code(project):
    need(NEWEST_CUDA / "bin/nvcc")
    project.write({"callee.cu": CALLEE, "caller.cu": CALLER, "main.c": C_MAIN})
    project.sconstruct("""
        env.Append(CUDA_RDC=True, NVCCFLAGS=['--concat'])
        env.Program('app', ['main.c', 'caller.cu'], LIBS=env.Library('callee.cu'))
    """)
    project.scons(f"cuda_home={NEWEST_CUDA}", "gpu_archs=80,90")
    assert any(image.entry.group for image in read(project / "caller.o").images)
    assert images(project / "app") == {"sm_80.cubin", "sm_90.cubin"}
    assert project.cli("inspect", "app", "--gpu", "80,90").stdout.count("runs natively") == 2


def test_relocatable_code_of_an_unknown_kind_stops_the_link(project):
    project.write({"both.cu": CALLEE + CALLER, "main.c": C_MAIN})
    project.run("nvcc", "-dc", "-gencode=arch=compute_90,code=sm_90", "both.cu")
    data = bytearray((project / "both.o").read_bytes())
    struct.pack_into("<H", data, read(project / "both.o").images[0].entry.header.start, 512)
    project.write({"new.o": bytes(data)})
    project.sconstruct("env.Program('app', ['main.c', 'new.o'])")
    assert "Cannot tell which GPUs new.o is for" in project.scons(status=2).text


@pytest.mark.parametrize(
    "flags",
    [
        "-ccbin {cxx} --nvlink-options --dot-file=calls -Xptxas -maxrregcount=24",
        "--compiler-bindir={cxx} -Xnvlink=--dot-file=calls --ptxas-options=-maxrregcount=24",
        "-ccbin={cxx} -optf options",
    ],
)
def test_device_link_obeys_nvccflags(project, flags):
    hungry = """
        __global__ void hungry(float* p) {
            float a[40];
            for (int i = 0; i < 40; i++) a[i] = ((volatile float*)p)[i];
            for (int i = 0; i < 40; i++) ((volatile float*)p)[i] = a[39 - i];
        }
        int main() { hungry<<<1, 1>>>(0); }
    """
    log = f'#!/bin/sh\necho "$@" >> {project / "log"}\nexec g++ "$@"\n'
    project.write(
        {
            "a.cu": hungry,
            "bin/g++": log,
            "options": "-Xnvlink --dot-file=calls -maxrregcount 24 -DX",
        }
    )
    (project / "bin/g++").chmod(0o755)
    flags = flags.format(cxx=project / "bin/g++")
    project.sconstruct(f"env.Program('app', 'a.cu', CUDA_LTO=True, NVCCFLAGS='{flags} -MD')")
    project.scons()
    assert "digraph" in (project / "calls").read_text()
    assert "link.stub" in (project / "log").read_text()
    (cubin,) = (image for image in read(project / "app").images if image.kind == "cubin")
    assert cubin.kernels[0].registers == 24


def test_an_edited_options_file_repeats_the_device_link(project):
    project.write({"a.cu": KERNEL + MAIN, "options": "-w"})
    project.sconstruct("env.Program('app', 'a.cu', CUDA_RDC=True, NVCCLINKFLAGS='-optf options')")
    project.scons()
    project.write({"options": "-Xnvlink -v"})
    assert "nvlink info" in project.scons().text


def test_cufft_static_gets_a_device_link_of_its_own(project):
    """NVIDIA's archive is 200 MB. Like this one, it has one member with relocatable code."""
    project.write({"cufft.cu": CALLEE + CALLER, "main.c": C_MAIN})
    project.run("nvcc", "-dc", "-arch=sm_90", "cufft.cu")
    project.run("ar", "rcs", "libcufft_static.a", "cufft.o")
    project.run("ar", "rcs", "libculibos.a")
    project.sconstruct("env.Program('app', 'main.c', LIBS=['cufft_static'], LIBPATH='.')")
    project.scons()
    assert "sm_90.cubin" in images(project / "app")
    project.run(project / "app")
    (project / "libculibos.a").unlink()
    (project / "app").unlink()
    assert "libcufft_static needs culibos" in project.scons(status=2).text


@pytest.mark.parametrize("suffix", ["c", "cpp", "cu"])
def test_libraries_by_name(project, suffix):
    text = """
        #include <cublas_v2.h>
        #include <cufft.h>
        #include <nvrtc.h>
        int main() {
          int a = 0, b = 0, c = 0, d = 0;
          cublasGetProperty(MAJOR_VERSION, &a); cufftGetVersion(&b); nvrtcVersion(&c, &d);
          cudaRuntimeGetVersion(&d);
          return !(a == CUBLAS_VER_MAJOR && b == CUFFT_VERSION && c == 13);
        }
    """
    project.write({f"a.{suffix}": text})
    project.sconstruct(f"env.Program('app', 'a.{suffix}', LIBS=['cublas', 'cufft', 'nvrtc'])")
    project.scons()
    project.run(project / "app")


def test_shared_runtime(project):
    project.write({"a.cu": KERNEL + MAIN})
    project.sconstruct("env.Program('app', 'a.cu')")
    project.scons()
    project.scons("cuda_runtime=shared")
    assert "libcudart.so.13" in dynamic(project / "app").needed
    project.run(project / "app")


@pytest.mark.parametrize("toolkit", [CUDA13, CUDA12], ids=["no stubs", "stubs"])
def test_driver_links_without_a_driver_and_stubs_stay_out_of_runpath(project, toolkit):
    need(toolkit / "bin/nvcc")
    project.write({"a.c": "#include <cuda.h>\nint main() { return cuInit(0) + cuMemFree(0); }"})
    project.sconstruct("env.Program('app', 'a.c', LIBS=['cuda'], RPATH=['/x/lib64/stubs', '/y'])")
    project.scons(f"cuda_home={toolkit}")
    linked = dynamic(project / "app")
    assert "libcuda.so.1" in linked.needed
    assert linked.runpath == ("/y",)


USES_DRIVER = """
    #include <cuda.h>
    int nvmlInit_v2(void);
    int start(void) { return cuInit(0) + nvmlInit_v2(); }
"""
CALLS_START = "int start(void); int main(void) { return start(); }"


def run_with_a_driver(project, program):
    """The program must call the libraries that it finds when it runs, and no stub."""
    for name, function, answer in (("cuda", "cuInit", 3), ("nvidia-ml", "nvmlInit_v2", 4)):
        project.write({"driver/driver.c": f"int {function}() {{ return {answer}; }}"})
        project.run("gcc", "-shared", "driver.c", "-o", f"lib{name}.so.1", cwd="driver")
    assert not any("stubs" in f or "scons-accel" in f for f in dynamic(project / program).runpath)
    project.run(project / program, status=7, LD_LIBRARY_PATH=project / "driver")


@pytest.mark.parametrize("toolkit", [CUDA13, CUDA12], ids=["no stubs", "stubs"])
@pytest.mark.parametrize("builder", ["StaticLibrary", "SharedLibrary"])
def test_own_library_that_uses_the_driver(project, toolkit, builder):
    need(toolkit / "bin/nvcc")
    project.write({"start.c": USES_DRIVER, "main.c": CALLS_START})
    project.sconstruct(f"""
        library = env.{builder}('lib/start', 'start.c', LIBS=['cuda', 'nvidia-ml'])
        env.Program('app', 'main.c', LIBS=library)
    """)
    assert "warning" not in project.scons(f"cuda_home={toolkit}").text
    run_with_a_driver(project, "app")


@pytest.mark.parametrize("libs", [[], ["cuda", "nvidia-ml"]])
@pytest.mark.parametrize("kind", ["static", "shared", "underlinked", "indirect"])
def test_prebuilt_library_that_uses_the_driver(project, kind, libs):
    project.write(
        {"v/start.c": USES_DRIVER, "v/outer.c": "int start(); int go() { return start(); }"}
    )
    project.write({"main.c": CALLS_START.replace("start", "go"), "v/empty.c": ""})
    project.run("gcc", "-c", "-fPIC", f"-I{CUDA13}/include", "start.c", "outer.c", cwd="v")
    drivers = [] if kind == "underlinked" else ["libcuda.so.1", "libnvidia-ml.so.1"]
    for driver in drivers:
        project.run("gcc", "-shared", "empty.c", f"-Wl,-soname={driver}", "-o", driver, cwd="v")
    shared = ["gcc", "-shared", "-Wl,--no-as-needed,-rpath=$ORIGIN"]
    if kind == "static":
        project.run("ar", "rcs", "libvendor.a", "start.o", "outer.o", cwd="v")
    elif kind == "indirect":
        project.run(*shared, "start.o", *drivers, "-o", "libinner.so", cwd="v")
        project.run(*shared, "outer.o", "-L.", "-linner", "-o", "libvendor.so", cwd="v")
    else:
        project.run(*shared, "start.o", "outer.o", *drivers, "-o", "libvendor.so", cwd="v")
    for driver in drivers:
        (project / "v" / driver).unlink()
    project.sconstruct(
        f"env.Program('app', 'main.c', LIBS={['vendor', *libs]}, LIBPATH='v', RPATH=Dir('v').abspath)"
    )
    assert "warning" not in project.scons().text
    run_with_a_driver(project, "app")


def test_a_function_that_is_only_named_like_the_drivers_stays_undefined(project):
    project.write(
        {"a.c": "#include <cuda.h>\nint cuMine(); int main() { return cuInit(0) + cuMine(); }"}
    )
    project.sconstruct("env.Program('app', 'a.c')")
    text = project.scons(status=2).text
    assert "undefined reference to `cuMine'" in text
    assert "cuInit" not in text


def test_stubs_in_any_spelling_stay_out_of_runpath(project):
    project.write({"a.c": "#include <cublas_v2.h>\nint main() { return cublasCreate == 0; }"})
    project.write({"stubs/empty.c": ""})
    project.run("gcc", "-shared", "empty.c", "-o", "libcublas.so", cwd="stubs")
    project.sconstruct("""
        flags = '-Wl,-z,now,-rpath,/a/stubs,-rpath=/b:/c/stubs -Wl,-rpath -Wl,/d/stubs/'
        flags += ' -Xlinker --rpath -Xlinker /e/stubs -Xlinker -rpath -Xlinker /f'
        env.Program('app', 'a.c', LIBS=['cublas'], LIBPATH='stubs', LINKFLAGS=flags, RPATH='/g/stubs:/h')
    """)
    project.scons()
    assert dynamic(project / "app").runpath == ("/b", "/f", "/h", str((CUDA13 / "lib").resolve()))
    project.run(project / "app")


@pytest.mark.parametrize(
    ("libs", "says"),
    [
        (["cublas", "nppig"], "pip install 'cuda-toolkit[cudart,npp]==13.0.*'"),
        (["nvToolsExt"], "NVTX 3 needs no library"),
        (["cublass"], "Did you mean cublas"),
        ([], "Add it: LIBS=['cublas']"),
    ],
)
def test_missing_library(project, libs, says):
    project.write({"a.c": "#include <cublas_v2.h>\nint main() { return cublasDestroy(0); }"})
    project.sconstruct(f"env.Program('app', 'a.c', LIBS={libs})")
    assert project.scons(status=2).text.count(says) == 1


def test_link_line_longer_than_the_shell_takes(project):
    project.write({"a.c": MAIN, "empty.c": ""})
    project.sconstruct("env.Program('app', ['a.c'] + env.Object('x' * 200, 'empty.c') * 1000)")
    project.scons("-s")
    project.run(project / "app")


@pytest.mark.parametrize(
    ("libs", "named", "kept"),
    [
        ("cublas", "/site/lib:/x/stubs", (f"{CUDA13.resolve()}/lib", "/site/lib")),
        ("cuda", "/x/stubs", ()),
    ],
)
def test_the_shells_ld_run_path_stays_without_its_stubs(project, libs, named, kept):
    project.write({"a.c": "int main(void) { return 0; }"})
    project.sconstruct(f"env.Program('app', 'a.c', LIBS='{libs}')")
    project.scons(LD_RUN_PATH=named)
    assert dynamic(project / "app").runpath == kept


def test_the_shells_flags_for_the_device_link_link_again(project):
    project.write({"a.cu": "__global__ void k() {}\nint main() {}"})
    project.sconstruct("env.Program('app', 'a.cu', CUDA_RDC=True)")
    project.scons()
    assert "nvlink info" in project.scons(NVCC_APPEND_FLAGS="-Xnvlink=-v").text


def test_linker_options_keep_their_place_among_libs(project):
    project.write({"k.cu": KERNEL, "main.cpp": MAIN})
    project.sconstruct("""
        library = env.StaticLibrary('k', 'k.cu', CUDA_RDC=True)
        env.Program('plain', 'main.cpp', LIBS=[library, 'm'])
        whole = ['-Wl,--whole-archive', library, '-Wl,--no-whole-archive']
        env.Program('whole', 'main.cpp', LIBS=[*whole, 'm'])
        env.Program('named', 'main.cpp', LIBS=[whole[0], 'k', whole[2]], LIBPATH='.')
    """)
    assert "-Wl,--whole-archive libk.a -Wl,--no-whole-archive -lm" in project.scons().stdout
    assert not images(project / "plain")
    assert images(project / "whole") == images(project / "named") >= {"sm_90.cubin"}
    project.scons("-q")
