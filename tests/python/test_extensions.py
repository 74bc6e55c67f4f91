"""env.PythonExtension, and wheels that pip builds through the hatchling hook."""

import importlib.util
import shutil
import sys
import sysconfig
import zipfile

import pytest

from scons_accel.errors import AccelError
from scons_accel.python import pytorch
from support import CUDA13, KERNEL, ROOT, Project, dynamic, images

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
MODULE = """
    #include <Python.h>
    int answer(void);
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "core"};
    PyMODINIT_FUNC PyInit_core(void) {
        PyObject* module = PyModule_Create(&definition);
        PyModule_AddIntConstant(module, "answer", answer());
        return module;
    }
"""
PYPROJECT = """
    [build-system]
    requires = ["hatchling", "scons-accel"]
    build-backend = "hatchling.build"
    [project]
    name = "demo"
    version = "1"
    dependencies = ["cuda-toolkit[cublas]==13.*"]
    [tool.hatch.build.hooks.scons-accel]
"""
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-build-isolation", "--no-deps", "--no-index")


@pytest.fixture
def project(tmp_path, shared_cache):
    return Project(tmp_path / "my project", shared_cache)


def answer(project, module, folder):
    code = f"import {module} as module; print(module.answer)"
    return int(project.run(sys.executable, "-c", code, cwd="/", PYTHONPATH=folder).stdout)


@pytest.mark.parametrize(
    "libs", ["LIBS=[static, shared]", "LIBS=['static', 'shared'], LIBPATH=['lib']"]
)
def test_libraries_of_the_same_build(project, libs):
    static = "int more(void); int base = BASE; int answer(void) { return base + more(); }"
    project.write({"core.c": MODULE, "static.c": static, "more.c": "int more(void) { return 2; }"})
    project.sconstruct(f"""
        static = env.StaticLibrary('lib/static', 'static.c', CPPDEFINES={{'BASE': 40}}, CCFLAGS='-fno-pic')
        shared = env.SharedLibrary('lib/shared', 'more.c')
        env.PythonExtension('out/demo.core', 'core.c', {libs})
        assert not env.get('LIBS') and not env['CCFLAGS']
    """)
    project.scons("python-extensions")
    project.scons("-q", "python-extensions")
    assert answer(project, "demo.core", project / "out") == 42
    project.write({"static.c": static.replace("+", "-")})
    project.scons("python-extensions")
    assert answer(project, "demo.core", project / "out") == 38


def test_pybind11_is_found_through_a_header(project):
    text = '#include "all.h"\nPYBIND11_MODULE(core, m) { m.attr("answer") = 42; }'
    project.write({"core.cpp": text, "include/all.h": "#include <pybind11/pybind11.h>\n"})
    project.sconstruct("env.PythonExtension('core', 'core.cpp', CPPPATH='include', CCFLAGS='-O0')")
    assert "-O2" not in project.scons().stdout
    assert answer(project, "core", project.path) == 42
    assert b"site-packages" not in (project / f"core{SUFFIX}").read_bytes()


def test_another_release_of_the_binding_library_rebuilds(project, tmp_path):
    package = tmp_path / "site/pybind11"
    project.write({package / "__init__.py": "", "core.cpp": "#include <pybind11/detail/common.h>"})
    project.sconstruct("env.PythonExtension('core', 'core.cpp')")
    for release in 1, 2:
        project.write({package / "include/pybind11/detail/common.h": f"int release = {release};"})
        assert "core.cpp" in project.scons(PYTHONPATH=f"{ROOT}/src:{tmp_path}/site").stdout


def test_torch_cuda_arch_list(project):
    project.write({"k.cu": KERNEL})
    project.sconstruct("env.PythonExtension('core', 'k.cu')")
    project.scons(TORCH_CUDA_ARCH_LIST="8.0+PTX;9.0")
    assert images(project / f"core{SUFFIX}") == {"sm_80.cubin", "sm_80.ptx", "sm_90.cubin"}
    project.scons("gpu_archs=90-real", TORCH_CUDA_ARCH_LIST="8.0")
    assert images(project / f"core{SUFFIX}") == {"sm_90.cubin"}


@pytest.mark.fast
def test_words_of_torch_cuda_arch_list():
    assert pytorch.gpu_archs("Ampere 9.0a") == ["8.0-real", "8.6+PTX", "9.0a-real"]
    with pytest.raises(AccelError, match="TORCH_CUDA_ARCH_LIST has 'fast'"):
        pytorch.gpu_archs("8.0;fast")


@pytest.mark.skipif(bool(importlib.util.find_spec("torch")), reason="PyTorch is installed")
def test_missing_binding_library_fails_only_its_module(project):
    project.write({"core.cpp": "#if 0\n#include <torch/extension.h>\n#endif\n"})
    project.sconstruct("""
        env.PythonExtension('core', 'core.cpp')
        Alias('plain', env.PythonExtension('plain', 'core.cpp', PYTHON_BINDING='none'))
    """)
    project.scons("plain")
    assert "-m pip install torch" in project.scons(status=2).stderr


def test_bad_name(project):
    project.sconstruct("env.PythonExtension('my-module', 'core.c')")
    assert "got 'my-module'" in project.scons(status=2).stderr


@pytest.fixture(scope="module")
def hook(tmp_path_factory):
    """This checkout, installed, so that hatchling finds its entry point."""
    place = Project(tmp_path_factory.mktemp("hook"), "off")
    place.run(*PIP, "install", *OFFLINE, "--no-compile", "--target", ".", ROOT)
    return place.path


def test_wheel_finds_its_libraries_and_cublas_beside_it(project, hook, tmp_path):
    blas = """
        #include <cublas_v2.h>
        extern "C" int one();
        extern "C" int answer() { int v; cublasGetProperty(MAJOR_VERSION, &v); return v * one(); }
    """
    project.write({"core.c": MODULE, "blas.cu": blas + KERNEL, "src/demo/__init__.py": ""})
    project.write({"pyproject.toml": PYPROJECT, "one.c": "int one(void) { return 1; }"})
    project.sconstruct("""
        one = env.SharedLibrary('build/one', 'one.c')
        blas = env.SharedLibrary('build/blas', 'blas.cu', LIBS=['cublas', one])
        env.PythonExtension('src/demo/core', 'core.c', LIBS=blas)
    """)
    project.run(*PIP, "wheel", *OFFLINE, "-w", tmp_path, ".", PYTHONPATH=hook)
    (wheel,) = tmp_path.glob("demo-1-cp3*-linux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = sorted(name for name in archive.namelist() if "dist-info" not in name)
        assert names == [
            "demo.libs/libblas-demo.so",
            "demo.libs/libone-demo.so",
            "demo/__init__.py",
            f"demo/core{SUFFIX}",
        ]
        contents = b"".join(map(archive.read, names))
    assert bytes(tmp_path) not in contents
    assert b"site-packages" not in contents

    site = tmp_path / "site"
    project.run(*PIP, "install", *OFFLINE, "--target", site, wheel)
    (site / "nvidia").symlink_to(CUDA13.parent)
    shutil.rmtree(project / "build")
    assert dynamic(site / "demo.libs/libblas-demo.so").runpath == (
        "$ORIGIN/../nvidia/cu13/lib",
        "$ORIGIN",
    )
    assert answer(project, "demo.core", site) == 13


def test_two_wheels_each_load_their_own_library_of_one_name(hook, tmp_path, shared_cache):
    site = tmp_path / "site"
    for number, name in enumerate(("first", "second")):
        project = Project(tmp_path / name, shared_cache)
        project.write({"core.c": MODULE, "ops.c": f"int answer(void) {{ return {number}; }}"})
        project.write(
            {"pyproject.toml": PYPROJECT.replace("demo", name), f"{name}/__init__.py": ""}
        )
        project.sconstruct(f"""
            library = env.SharedLibrary('build/cuda_ops', 'ops.c', SHLIBVERSION='1.2')
            env.PythonExtension('{name}/core', 'core.c', LIBS=library)
        """)
        project.run(*PIP, "install", *OFFLINE, "--target", site, ".", PYTHONPATH=hook)
        shutil.rmtree(project / "build")
    code = "import first.core as a, second.core as b; print(a.answer, b.answer)"
    assert project.run(sys.executable, "-c", code, cwd="/", PYTHONPATH=site).stdout == "0 1\n"


def test_sconstruct_without_an_extension(project, hook):
    project.write({"pyproject.toml": PYPROJECT})
    project.sconstruct("")
    said = project.run(*PIP, "wheel", *OFFLINE, ".", PYTHONPATH=hook, status=1).text
    assert "A wheel needs env.PythonExtension" in said


def test_editable_install_imports_the_module_in_place(project, hook, tmp_path):
    project.write({"core.c": MODULE, "answer.c": "int answer(void) { return 1; }"})
    project.write({"pyproject.toml": PYPROJECT, "demo/__init__.py": ""})
    project.sconstruct("env.PythonExtension('demo/core', ['core.c', 'answer.c'])")
    project.run(
        *PIP, "install", *OFFLINE, "--target", tmp_path / "site", "-e", ".", PYTHONPATH=hook
    )
    project.write({"answer.c": "int answer(void) { return 2; }"})
    project.scons()
    code = (
        f"import site; site.addsitedir('{tmp_path}/site'); from demo.core import *; print(answer)"
    )
    assert project.run(sys.executable, "-c", code, cwd="/").stdout == "2\n"


def test_nanobinds_own_code_is_never_compiled_as_cuda(project):
    project.write({"core.cpp": "#include <nanobind/nanobind.h>\n"})
    project.sconstruct("env.PythonExtension('core', 'core.cpp', SOURCE_LANGUAGE='cuda')")
    commands = project.scons("-n").stdout.splitlines()
    compiles = {c.rpartition("/")[2].split()[-1]: "-gencode" in c for c in commands if " -c " in c}
    assert compiles == {"core.cpp": True, "nb_combined.cpp": False}
