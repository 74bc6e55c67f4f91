"""The command that compiles a .cu file, with nvcc or with clang."""

import itertools
from collections.abc import Sequence

from scons_accel import lazy
from scons_accel.arch import Targets
from scons_accel.errors import AccelError
from scons_accel.plan import archs, cuda_host, toolchains
from scons_accel.plan.settings import Settings
from scons_accel.source.nvcc_options import FLAG_VARIABLES, read_options
from scons_accel.system.digests import digest
from scons_accel.system.memo import memoized
from scons_accel.toolchain.cuda import clang_cuda, flags

# nvcc.profile adds to these, and nvcc hands them to its stages.
_PROFILE_VARIABLES = ("INCLUDES", "SYSTEM_INCLUDES", "CUDAFE_FLAGS", "PTXAS_FLAGS")
_CLANG_FLAGS = {
    "define-macro": "-D",
    "undefine-macro": "-U",
    "include-path": "-I",
    "system-include": "-isystem",
    "pre-include": "-include",
    "std": "-std=",
}


@memoized
def identity(settings: Settings) -> str:
    """All that decides what the command makes, other than the flags and the files it reads."""
    return digest(
        toolchains.toolkit(settings).identity,
        cuda_host.cxx_of_cuda(settings).identity,
        _flags_in_cxx(settings),
        _targets(settings),
        _build_type_flags(settings),
        bool(toolchains.cuda_clang(settings)),
        [settings.is_on(name) for name in ("CUDA_RDC", "CUDA_LTO", "CUDA_VERIFY")],
        [settings.shell.environ.get(name) for name in (*FLAG_VARIABLES, *_PROFILE_VARIABLES)],
    )


def command(settings: Settings, cxx_flags: Sequence[str], source: str, kind: str) -> list[str]:
    """Up to the words that name the files. `kind` is `object`, `ptx`, `cubin` or `fatbin`."""
    toolkit, compiler = toolchains.toolkit(settings), cuda_host.cxx_of_cuda(settings)
    lto = settings.is_on("CUDA_LTO") and kind in ("object", "fatbin")
    rdc = lto or settings.is_on("CUDA_RDC")
    targets = _targets(settings)
    targets = targets and _targets_for(kind, targets)
    host = [*_flags_in_cxx(settings), *cxx_flags]
    host = flags.without_wrapped_folders(host, compiler.include_dirs)
    is_known_suffix = source.endswith(".cu")  # Not .CU, nor .cpp as CUDA.
    if toolchains.cuda_clang(settings):
        if lto:
            raise AccelError(
                "CUDA_LTO needs nvcc.", "Type one of: scons cuda_lto=off, scons nvcc=nvcc"
            )
        host += settings.nvccflags
        host += () if kind == "object" else clang_cuda.output_flags(kind)
        host += () if is_known_suffix else ("-x", "cuda")
        return clang_cuda.command(compiler, toolkit, targets, host, rdc=rdc)
    options, environ = cuda_host.nvcc_options(settings), toolchains.command_environ(settings)
    words = _nvcc(settings)
    if targets:
        words += flags.gencode(targets, lto=lto)
    elif lto and not flags.names_lto(options):
        words.append("-dlto")
    if rdc:
        words.append("-rdc=true")
    if standard := flags.standard(host, options):
        toolkit.check_standard(f"c++{standard.year}")
    words += flags.translate(flags.for_toolkit(host, options, toolkit, compiler, environ), options)
    words += [*_build_type_flags(settings), *settings.nvccflags]
    words += () if kind == "object" else (f"-{kind}",)
    return words if is_known_suffix or options.last("x") == "cu" else [*words, "-x", "cu"]


def device_linker(settings: Settings) -> list[str]:
    """nvcc and its host compiler. All that it compiles for a device link is generated."""
    in_cxx = _flags_in_cxx(settings)
    host = flags.translate([*in_cxx, "-w"], cuda_host.nvcc_options(settings)) if in_cxx else []
    return [*_nvcc(settings), *host]


def for_editor(settings: Settings, cxx_flags: Sequence[str]) -> list[str]:
    """Clang's flags for what nvcc is given. Those that only steer nvcc's code are left out."""
    kept = ["-D__CUDACC_RDC__"] if settings.is_on("CUDA_RDC") else []
    for option in cuda_host.nvcc_options(settings).given:
        if flag := _CLANG_FLAGS.get(option.name):
            kept += [flag + value for value in option.values]
    parsing = clang_cuda.editor_flags(toolchains.toolkit(settings))
    return ["clang++", *parsing, "-std=c++17", *_flags_in_cxx(settings), *cxx_flags, *kept]


def _nvcc(settings: Settings) -> list[str]:
    nvcc, compiler = toolchains.toolkit(settings).nvcc, cuda_host.compiler(settings)
    is_named = cuda_host.nvcc_options(settings).has("compiler-bindir")
    return [nvcc] if is_named else [nvcc, "-ccbin", compiler.path]


def _build_type_flags(settings: Settings) -> list[str]:
    """For nvcc's device code. Clang's follows the host's -O and -g."""
    if not (build_type := settings.get("BUILD_TYPE")) or toolchains.cuda_clang(settings):
        return []
    options = cuda_host.nvcc_options(settings)
    return lazy.build_types.device_flags(build_type, options, lto=settings.is_on("CUDA_LTO"))


def _flags_in_cxx(settings: Settings) -> list[str]:
    """Those of `CXX='ccache g++ -std=c++20'`."""
    return list(itertools.dropwhile(lambda word: not word.startswith("-"), settings.cxx))


def _targets(settings: Settings) -> Targets | None:
    """None where NVCCFLAGS name them."""
    own = settings.nvccflags
    if toolchains.cuda_clang(settings):
        named = any(word.startswith(("--cuda-gpu-arch=", "--offload-arch=")) for word in own)
    elif settings.get("GPU_ARCHS"):  # The shell's flags cannot overrule it.
        named = flags.names_archs(read_options(own, settings.project.top))
    else:
        named = flags.names_archs(cuda_host.nvcc_options(settings))
    return None if named else archs.for_cuda(settings)


def _targets_for(kind: str, targets: Targets) -> Targets:
    if kind not in ("ptx", "cubin"):
        return targets
    archs = tuple(targets.archs)
    if len(archs) > 1:
        raise AccelError(
            f"A .{kind} file holds one architecture, and GPU_ARCHS has"
            f" {','.join(map(str, archs))}.",
            f"Choose one for it, as in env.{kind.title()}('k.cu', NVCCFLAGS='-arch=sm_{archs[0]}'),"
            " or use env.Fatbin.",
        )
    return Targets((), archs) if kind == "ptx" else Targets(archs, ())
