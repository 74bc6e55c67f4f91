"""The construction variables that make SCons compile a source as a command does."""

import os

from scons_accel.convert import drivers, sources
from scons_accel.convert.invocation import Invocation
from scons_accel.convert.model import COMPILER_VARIABLES, FLAG_VARIABLES, Compile, Variables
from scons_accel.source import openmp_flags
from scons_accel.source.directives import OPENACC, OPENMP
from scons_accel.source.nvcc_options import parse_options
from scons_accel.source.suffixes import is_preprocessed, language_of

_OLDEST_ARCH = 50  # CUDA 12 builds nothing older.


def step(call: Invocation, source: str) -> Compile:
    own = language_of(source) or "c"
    is_cuda = own == "cuda" or (call.language == "cuda" and own in ("c", "c++"))
    language = "cuda" if is_cuda else own
    flags = [word for flag in call.compile_flags for word in flag]
    settings: Variables = {}
    if is_cuda:
        settings |= _for_nvcc(call)
    elif own in COMPILER_VARIABLES:
        settings[COMPILER_VARIABLES[own]] = _compiler(call, own)
        if own == "c" and _read_as(call, own) == "c":
            flags = [flag for flag in flags if not flag.startswith("-std=c++")]
    if not is_cuda and call.language not in ("", own):
        flags = ["-x", call.language, *flags]
    if own in ("c", "c++"):
        settings["SOURCE_LANGUAGE"] = "cuda" if is_cuda else ""
    if language == "fortran":
        settings["FORTRANMODDIR"] = call.module_folder
        if (call.driver.family == "nvhpc" or call.gpu.for_nvhpc) and not call.runs_nvhpc:
            flags.append("-ffree-line-length-none")  # NVIDIA's read past column 132.
    if language == "fortran" or (language == "assembly" and not is_preprocessed(source)):
        flags += [f"-I{folder}" for folder in call.include_folders]  # CPPPATH does not reach them.
    else:
        # SCons looks for headers only on CPPPATH. Compilers ignore the -I of an -isystem folder.
        own_system = [folder for folder in call.system_folders if not os.path.isabs(folder)]
        settings["CPPPATH"] = tuple(dict.fromkeys([*call.include_folders, *own_system]))
    if language == "fortran" and not is_preprocessed(source):
        flags += [f"-D{define}" for define in call.defines]
    else:
        settings["CPPDEFINES"] = tuple(call.defines)
    settings[FLAG_VARIABLES[language]] = tuple(flags)
    settings |= _offload(call, source, flags)
    is_for_gpu = is_cuda or call.gpu.acc_target or call.gpu.openmp_target
    if is_for_gpu and (archs := _archs(call, language)):
        settings["GPU_ARCHS"] = archs
    return Compile(source, language, settings, summary=_summary(call, own, is_cuda=is_cuda))


def _read_as(call: Invocation, own: str) -> str:
    """A C++ driver reads a .c file as C++. nvcc does not."""
    is_cxx_driver = call.driver.language == "c++" and call.driver.family != "nvcc"
    return call.language or ("c++" if own == "c" and is_cxx_driver else own)


def _compiler(call: Invocation, own: str) -> str:
    if call.driver.family == "nvcc":
        return "" if own == "c" else call.host_compiler()
    is_cxx_for_c = own == "c" and call.driver.language == "c++"
    return call.driver.setting or ("g++" if is_cxx_for_c else "")


def _for_nvcc(call: Invocation) -> Variables:
    gpu = call.gpu
    settings: Variables = {
        "NVCCFLAGS": tuple(gpu.nvcc_flags),
        "CUDA_RDC": gpu.rdc and not gpu.lto,
        "CUDA_LTO": gpu.lto,
    }
    if host := call.host_compiler():
        settings["CXX"] = host
    if nvcc := call.driver.other_nvcc:
        settings["NVCC"] = nvcc
    return settings


def _offload(call: Invocation, source: str, flags: list[str]) -> Variables:
    target = call.gpu.acc_target or call.gpu.openmp_target
    if not target:
        kinds = sources.directives(os.path.join(call.path.top, source))
        if OPENACC in kinds:
            what = "OpenACC directives and no OpenACC flag"
        elif OPENMP in kinds and not openmp_flags.is_on(flags):
            what = "OpenMP target directives and no OpenMP flag"
        elif OPENMP in kinds:
            call.notes.append(
                f"{source} has OpenMP target regions, and no flag said where they run. They are"
                " now built for the GPU. To keep them on the host: ACC_TARGET='host'"
            )
            return {}
        else:
            return {}
        call.notes.append(
            f"Files with {what} have ACC_TARGET='off'. To use the directives: scons acc_target=gpu"
        )
        target = "off"
    elif target == "multicore" and not call.runs_nvhpc:
        call.notes.append("The multicore target needs NVIDIA's compilers, and is left out.")
        target = "gpu"
    return {"ACC_TARGET": "" if target == "gpu" else target, "ACCFLAGS": tuple(call.gpu.acc_flags)}


def _archs(call: Invocation, language: str) -> str:
    real, virtual = call.gpu.real, call.gpu.virtual
    toolkit = drivers.toolkit()
    known = {arch.number for arch in toolkit.archs} if toolkit else set()
    unknown = [arch for arch in sorted(real | virtual) if arch.number not in known]
    if obsolete := [arch for arch in unknown if arch.number < _OLDEST_ARCH]:
        call.notes.append(
            f"Today's compilers do not build {', '.join(f'sm_{arch}' for arch in obsolete)},"
            " so GPU_ARCHS does not have it. To name your GPUs: scons gpu_archs=80,90"
        )
    archs = sorted((real | virtual).difference(obsolete))
    lacking = [arch for arch in archs if arch in unknown]
    if toolkit and language == "cuda" and lacking and not call.driver.other_nvcc:
        call.notes.append(
            f"GPU_ARCHS has {', '.join(map(str, lacking))}, which CUDA {toolkit.release} does"
            " not build. Change it, or load a toolkit that does."
        )
    words = list(call.gpu.arch_words)
    is_single = call.gpu.mode in ("ptx", "cubin")
    if is_single and toolkit and not (words or archs):  # The default would be several.
        return str(min(known))
    for arch in archs:
        if (
            language != "cuda"
            or is_single
            or (arch in real and (arch in virtual) == (arch == archs[-1]))
        ):
            words.append(str(arch))
        else:
            mark = "-virtual" if arch not in real else "+PTX" if arch in virtual else "-real"
            words.append(f"{arch}{mark}")
    return " ".join(words)


def _summary(call: Invocation, own: str, *, is_cuda: bool) -> tuple[str, ...]:
    gpu = call.gpu
    words = [f"-D{define}" for define in call.defines]
    words += [f"-I{folder}" for folder in call.include_folders if folder not in call.system_folders]
    words += map(" ".join, call.compile_flags)
    words.append(f"-x {'cu' if is_cuda else _read_as(call, own)}")
    if is_cuda:
        for name, values, typed in parse_options(gpu.nvcc_flags):
            words.append("=".join([f"--{name}", *values]) if name else typed[0])
        words += [f"sm_{arch}" for arch in gpu.real if arch.number >= _OLDEST_ARCH]
        words += [f"compute_{arch}" for arch in gpu.virtual if arch.number >= _OLDEST_ARCH]
        words += ["-dlto"] if gpu.lto else ["-rdc=true"] if gpu.rdc else []
    elif gpu.acc_target in ("gpu", "multicore"):
        words.append("-acc")
    elif gpu.openmp_target == "gpu":
        words.append("-mp=gpu")
    return tuple(words)
