"""The answers of env.Compiler, env.CudaToolkit and env.GpuArchs."""

from typing import NamedTuple

from scons_accel.errors import AccelError
from scons_accel.plan import archs, cuda_host, offload_compiler, toolchains
from scons_accel.plan.settings import Settings
from scons_accel.toolchain.cuda.toolkit_search import version_test

_KINDS = ("c", "c++", "cuda", "cuda-host", "openacc")


class Identity(NamedTuple):
    family: str
    version: str
    path: str

    def matches(self, versions: str) -> bool:
        """Whether its version is in a range such as `>=12.2,<13`."""
        return version_test(str(versions))(self.version)


def compiler(settings: Settings, kind: str) -> Identity | None:
    """None if there is no such compiler that can be used."""
    if kind not in _KINDS:
        raise AccelError(f"env.Compiler({kind!r}): name one of {', '.join(_KINDS)}.")
    try:
        if kind == "openacc":
            acc = offload_compiler.compiler(settings)
            command = acc.commands.get("c") or next(iter(acc.commands.values()))
            return Identity(acc.family.name, acc.version, command[0])
        if not kind.startswith("cuda"):
            host = toolchains.compiler(settings, kind)
        elif not (toolkit := toolchains.optional_toolkit(settings)):
            return None
        elif kind == "cuda" and not toolchains.cuda_clang(settings):
            return Identity("nvcc", toolkit.version, toolkit.nvcc)
        else:
            host = cuda_host.cxx_of_cuda(settings)
    except AccelError:
        return None
    return Identity(host.family, host.version, host.path)


def gpu_archs(settings: Settings) -> list[str]:
    """What .cu files are built for, such as ['80', '90a']; empty without a toolkit."""
    has_toolkit = toolchains.optional_toolkit(settings)
    return list(map(str, archs.for_cuda(settings).archs)) if has_toolkit else []
