"""macros=, the questions that a SConstruct can ask, and the doctor."""

import json
import os
import re
import sys

import pytest

from support import CUDA13, KERNEL, MAIN

ACC = "void f(int* a) {\n#pragma acc parallel loop copy(a[0:4])\nfor (int i = 0; i < 4; i++) a[i] = i; }"


def sections(text):
    return {part.split("\n")[0]: part.split("\n")[1:] for part in text.strip().split("\n\n")}


def test_macros_of_each_pass_under_the_files_own_flags(project):
    project.write({"src/k.cu": KERNEL})
    project.sconstruct("""
        VariantDir('build', 'src', duplicate=False)
        env.Object('build/k.cu', CPPDEFINES=['LIST=1,2'], GPU_ARCHS='80 90a',
                   NVCCFLAGS='--extended-lambda', CCFLAGS=['-O2', '-MMD'])
    """)
    _, host, plain, low, high = sections(project.scons("macros=src/k.cu").stdout).items()
    assert {"#define LIST 1,2", "#define __OPTIMIZE__ 1", "#define __CUDACC__ 1"} <= set(host[1])
    assert not any(line.startswith("#define __CUDA_ARCH__") for line in host[1])
    assert "#define __CUDACC_EXTENDED_LAMBDA__ 1" in plain[1]
    assert "#define LIST 1,2" not in plain[1]
    assert "sm_80" in low[0]
    assert "#define __CUDA_ARCH__ 800" in low[1]
    assert "sm_90a" in high[0]
    assert "#define __CUDA_ARCH_FEAT_SM90_ALL 1" in high[1]
    assert not list(project.path.glob("**/*.[od]"))


def test_macros_of_openacc_and_of_a_file_that_is_no_target(project):
    project.write({"a.c": '#include "acc.h"\n', "acc.h": ACC, "loose.cu": KERNEL, "k.cl": ""})
    project.sconstruct("env.Object('a.c')")
    _, _, plain = sections(project.scons("macros=a.c").stdout).values()
    assert any(line.startswith("#define _OPENACC ") for line in plain)
    loose = project.scons("macros=loose.cu").stdout
    assert loose.startswith("// loose.cu, which no target uses")
    assert "#define __CUDA_ARCH__ 900" in loose
    assert "OpenCL driver" in project.scons("macros=k.cl", status=2).text
    assert "is not one" in project.scons("macros=.", status=2).text
    assert not (project / "a.o").exists()
    assert "is not one" in project.scons("macros=acc.h", status=2).text
    assert "nowhere.cu" in project.scons("macros=nowhere.cu", status=2).text


def test_compiler_identity_follows_the_settings(project, cuda12, new_clang):
    project.sconstruct(f"""
        nvcc = env.Compiler('cuda')
        print(nvcc.family, nvcc.matches('>=13'), env.Compiler('c++').family, env.GpuArchs())
        env.Replace(CUDA_HOME={str(cuda12)!r}, CXX={new_clang.path!r})
        is_that_clang = env.Compiler('c++').matches('{new_clang.major}')
        print(env.CudaToolkit().release, is_that_clang, env.Compiler('cuda-host'))
        del env['CUDA_HOME']
        env.PrependENVPath('PATH', {str(cuda12 / "bin")!r})
        print(env.CudaToolkit().release)
        env['CUDA_HOME'] = '/nowhere'
        print(env.Compiler('cuda'), env.CudaToolkit(), env.GpuArchs())
    """)
    expected = ["nvcc True gcc ['90']", "12.4 True None", "12.4", "None None []"]
    assert project.scons("-s").stdout.splitlines() == expected


def test_checks_make_gpu_support_optional(project):
    project.write({"main.cpp": MAIN})
    project.sconstruct("""
        conf = Configure(env)
        print('answers', conf.CheckCUDA(), conf.CheckCUDA('<12'), conf.CheckCUDALib('cufft'),
              conf.CheckCUDALib('cusolver'), conf.CheckOpenACC(), conf.CheckOpenCL(autoadd=False))
        conf.Finish()
        print('LIBS', env.get('LIBS', []))
        env.Program('main.cpp')
    """)
    text = project.run(sys.executable, "-m", "SCons").text
    assert "answers True False True False True True\nLIBS ['cufft']" in text
    assert "has no libcusolver" in text
    assert "(cached) yes: CUDA 13.0" in project.run(sys.executable, "-m", "SCons").text
    text = project.scons("acc_target=host", CUDA_HOME="/nowhere").text
    assert "answers False False False False False True\nLIBS []" in text
    project.run(project / "main")


@pytest.mark.parametrize(
    ("check", "option", "message"),
    [
        ("CheckCUDA()", "cuda_home=/nowhere", "there is no nvcc there"),
        ("CheckCUDA(13)", "gpu_archs=8O", "'8O' is not a GPU architecture"),
        ("CheckCUDALib('cufft')", "cuda_version=3", "No CUDA toolkit that meets"),
        ("CheckOpenACC()", "acc_compiler=nvhpc", "no nvc of that family"),
    ],
)
def test_a_typed_choice_that_cannot_be_met_is_an_error_and_not_a_no(
    project, check, option, message
):
    project.sconstruct(f"conf = Configure(env); print('answer', conf.{check}); conf.Finish()")
    assert message in project.scons(option, status=2).stderr
    assert "answer False" in project.scons(option, "-c").stdout


def test_typed_architectures_need_no_toolkit(project):
    project.sconstruct("conf = Configure(env); print(conf.CheckCUDA()); conf.Finish()")
    assert project.scons("-s", "gpu_archs=80", CUDA_HOME="/nowhere").stdout == "False\n"


@pytest.mark.parametrize(
    ("check", "message"),
    [("CheckOpenACC('GPU')", "name one of gpu"), ("CheckCUDALib(['cufft'])", "no such library")],
)
def test_a_bad_argument_of_a_check(project, check, message):
    project.sconstruct(f"Configure(env).{check}")
    assert message in project.scons(status=2).stderr


def test_doctor_explains_choices_and_gaps(project, script, cuda12):
    script("bin/nvcc", "echo lorem ipsum")
    script("bin/nvidia-smi", "echo NVIDIA A100, 8.0, 470.82.01")
    path = f"{project / 'bin'}:{cuda12}/bin:/usr/bin:/bin"
    text = project.cli("doctor", PATH=path, CUDAARCHS=None).stdout
    assert re.search(r"unusable .*\n.*lorem ipsum", text)
    assert re.search(rf"\* 12\.4\.\d+ +{cuda12}/bin/nvcc, on PATH", text)
    assert re.search(rf"{CUDA13}/bin/nvcc.*\n +Not chosen: {cuda12}\S* comes first", text)
    assert "80 (the GPUs here)" in text
    assert re.search(r"\* gcc \d+.*\n +cray: .*\n +nvhpc: no nvc .* on PATH", text)
    assert "Driver 470.82.01 is too old" in text
    assert re.search(r"CUDA +yes\n +cuBLAS +NO\n(.*\n){2}.*conda install .*libcublas-dev", text)


def test_doctor_says_which_clang_the_toolkit_supports(project, cuda12, clang):
    report = json.loads(project.cli("doctor", "--json", f"cuda_home={cuda12}").stdout)
    (row,) = (r for r in report["host"]["candidates"] if os.path.samefile(r["path"], clang.path))
    assert row["version"].startswith(f"{clang.major}.")
    assert ("less than 18" in row["reason"]) == (clang.major >= 18)


def test_doctor_as_json_without_a_toolkit(project):
    report = json.loads(project.cli("doctor", "--json", "cuda_home=/nowhere").stdout)
    assert "there is no nvcc there" in report["cuda"]["error"]
    links = {name for name, check in report["checks"].items() if check["links"]}
    assert links == {"OpenACC offload", "OpenMP offload", "OpenCL"}
    assert "Did you mean cuda_home" in project.cli("doctor", "cudahome=x", status=2).text
    assert "not a GPU architecture" in project.cli("doctor", "gpu_archs=8O", status=2).text
    assert "not a version" in project.cli("doctor", "cuda_version=new", status=2).text
