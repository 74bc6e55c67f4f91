"""Configure checks. Each links a real program, as the build would, and runs nothing.

A check answers no for what is not there. A choice on the command line that cannot be met is an
error instead, since a no would quietly turn a mistyped path into a program without GPU code.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from SCons.Script import GetOption
from SCons.Util import flatten

from scons_accel.errors import AccelError, did_you_mean
from scons_accel.plan import archs, cuda_command, gpu_libraries, offload_compiler, toolchains
from scons_accel.plan.settings import Settings
from scons_accel.tool.settings import read_settings
from scons_accel.tool.types import Env
from scons_accel.toolchain import samples
from scons_accel.toolchain.cuda import libraries
from scons_accel.toolchain.cuda.toolkit import Toolkit
from scons_accel.toolchain.cuda.toolkit_search import version_test

_TOOLKIT_CHOICES = {"CUDA_HOME", "NVCC", "CUDA_VERSION"}
_TARGETS = ("gpu", "multicore", "host")


def cuda(context: Any, versions: str | None = None) -> bool:
    """Whether the environment's toolkit builds a kernel, and is within `versions` if given."""
    accepts, settings = version_test(str(versions or "")), read_settings(context.env)
    _insist(settings, _TOOLKIT_CHOICES, toolchains.toolkit)
    if (found := toolchains.optional_toolkit(settings)) and accepts(found.version):
        _insist(settings, {"GPU_ARCHS"}, archs.for_cuda)
        _insist(settings, {*_TOOLKIT_CHOICES, "CUDA_RDC", "CUDA_LTO"}, cuda_command.identity)

    def check() -> str:
        toolkit = _toolkit(settings)
        if not accepts(toolkit.version):
            raise AccelError(f"found {toolkit}")
        cuda_command.identity(settings)
        _link(context, samples.CUDA, ".cu")
        return str(toolkit)

    return _answer(context, f"CUDA {versions or ''}".strip(), check)


def cuda_library(context: Any, name: str, autoadd: bool = True) -> bool:
    """Whether a library of the toolkit links. As with CheckLib, it is then added to LIBS."""
    if not libraries.known(str(name)):
        raise AccelError(
            f"CheckCUDALib({name!r}): CUDA has no such library.",
            did_you_mean(str(name), libraries.NAMES) or "For other libraries, use CheckLib.",
        )
    settings = read_settings(context.env)
    _insist(settings, _TOOLKIT_CHOICES, toolchains.toolkit)

    def check() -> str:
        toolkit = _toolkit(settings)
        if name not in libraries.DRIVER_HEADERS and not gpu_libraries.locate(name, settings):
            raise AccelError(f"{toolkit} has no lib{name}")
        with _library(context.env, name, keep=autoadd):
            _link(context, samples.using(name), ".cpp")
        return str(toolkit)

    return _answer(context, f"the CUDA library {name}", check)


def offload(context: Any, target: str | None = "gpu") -> bool:
    """Whether this build's OpenACC code is for `target`, and links; with None, for any."""
    if target not in (None, *_TARGETS):
        raise AccelError(f"CheckOpenACC({target!r}): name one of {', '.join(_TARGETS)}, or None.")
    settings = read_settings(context.env)
    _insist(settings, {"GPU_ARCHS"}, archs.for_offload)
    _insist(settings, {"ACC_COMPILER", "ACC_TARGET"}, offload_compiler.compiler)

    def check() -> str:
        acc = offload_compiler.compiler(settings)
        if acc.target == "off" or target not in (None, acc.target):
            raise AccelError(acc.note or f"ACC_TARGET is {acc.target}")
        _link(context, samples.OPENACC, ".c")
        return f"{acc}, {acc.target}"

    return _answer(context, f"OpenACC on the {target}" if target else "OpenACC", check)


def opencl(context: Any, autoadd: bool = True) -> bool:
    def check() -> str:
        with _library(context.env, "OpenCL", keep=autoadd):
            _link(context, samples.OPENCL, ".c")
        return ""

    return _answer(context, "OpenCL", check)


def _insist(settings: Settings, choices: set[str], find: Callable[[Settings], Any]) -> None:
    """Lets the error of `find` through if one of these choices was typed."""
    if settings.typed & choices and not (GetOption("clean") or GetOption("help")):
        find(settings)


def _answer(context: Any, what: str, check: Callable[[], str]) -> bool:
    context.Message(f"Checking for {what}... ")
    try:
        detail = check()
    except AccelError as error:
        context.Log(f"{error}\n")
        context.Result(f"no: {str(error).splitlines()[0]}")
        return False
    context.Result(f"yes: {detail}" if detail else "yes")
    return True


def _toolkit(settings: Settings) -> Toolkit:
    """Without the advice of `toolchains.toolkit`, which would ask the modules on every run."""
    if toolkit := toolchains.optional_toolkit(settings):
        return toolkit
    rejected = toolchains.search(settings).rejected
    raise AccelError(rejected[0].fault if rejected else "no toolkit was found")


def _link(context: Any, text: str, suffix: str) -> None:
    if not context.TryLink(text, suffix):
        raise AccelError("a small program does not build; see config.log")


@contextlib.contextmanager
def _library(env: Env, name: str, *, keep: bool) -> Iterator[None]:
    before = env.get("LIBS") or []
    if name not in flatten(before):
        env["LIBS"] = [*flatten(before), name]
    try:
        yield
    except AccelError:
        keep = False
        raise
    finally:
        if not keep:
            env["LIBS"] = before
