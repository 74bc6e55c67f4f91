"""CUDA's part of a link: its runtime, the toolkit's libraries, and the device link."""

import os
from pathlib import Path

from scons_accel.binary import link_needs
from scons_accel.binary.libraries import dynamic_section
from scons_accel.binary.span import open_span
from scons_accel.errors import AccelError, did_you_mean
from scons_accel.plan import archs, cuda_command, gpu_libraries, runpath, toolchains
from scons_accel.plan.model import Link, LinkPlan
from scons_accel.plan.settings import Settings
from scons_accel.source.link_line import Input, library_name
from scons_accel.source.nvcc_options import read_options
from scons_accel.toolchain.cuda import (
    device_link,
    driver_stubs,
    flags,
    libraries,
    separate_libraries,
)
from scons_accel.toolchain.cuda.device_link import nvcc_for_lto
from scons_accel.toolchain.cuda.library_search import LibrarySearch
from scons_accel.toolchain.cuda.static_libraries import LEAD_TO_DEVICE_LINK

_STATIC_RUNTIME_NEEDS = ("-ldl", "-lrt", "-lpthread")


def driver_calls(link: Link, settings: Settings) -> driver_stubs.DriverCalls:
    paths = (each.path for each in link.line.inputs)
    return driver_stubs.calls_of_shared_libraries(paths, settings.shell.environ)


def inputs_to_read(link: Link, settings: Settings) -> list[Input]:
    """Of the toolkit's archives, which are large, only those that may need a device link."""
    inputs = [
        each
        for each in dict.fromkeys(link.line.inputs)
        if not libraries.known(library_name(each.path))
    ]
    if any(map(libraries.known, link.libs)):
        files = _Libraries(link, settings)
        names = [name for name in LEAD_TO_DEVICE_LINK if name in (*files.static, *files.named)]
        inputs += [Input(files.path(name), whole=False) for name in names]
    return inputs


class _Libraries(LibrarySearch):
    def __init__(self, link: Link, settings: Settings) -> None:
        self._settings = settings
        toolkit = toolchains.optional_toolkit(settings)
        super().__init__(
            link.libs,
            link.line,
            toolkit,
            lambda: toolchains.system_library_dirs(settings),
            lambda name: gpu_libraries.locate(name, settings, link.line.folders),
        )

    def path(self, name: str) -> str:
        if path := self.find(name):
            return path
        raise gpu_libraries.missing(name, self._settings, needed_by=self.static.get(name, ""))


def add(plan: LinkPlan, link: Link, settings: Settings) -> LinkPlan:
    needs, files = plan.needs, _Libraries(link, settings)
    toolkit = toolchains.optional_toolkit(settings)
    calls = driver_calls(link, settings).with_undefined(needs.undefined)

    def with_stub(plan: LinkPlan, name: str, *, named: bool) -> tuple[LinkPlan, str | None]:
        """No stub if LIBS does not name that library of the driver, and nothing calls it."""
        chosen = toolchains.toolkit(settings) if named else toolkit
        functions = calls.functions(name, chosen.include_dirs if chosen else (), named=named)
        if not functions and not named:
            return plan, None
        compiler = toolchains.compiler(settings, "c").path
        stub, command = driver_stubs.make(name, functions, link.scratch, compiler)
        return plan.adding(commands=[command]), stub

    # A name that is in plan.libs already is brought by the offload compiler.
    for name in [name for name in files.named if name not in plan.libs]:
        if name in libraries.DRIVER_HEADERS and not files.find(name):
            plan, stub = with_stub(plan, name, named=True)
            plan = plan.adding(libs={name: stub})
            continue
        path = files.path(name)
        if files.is_loaded_from_there(name):
            plan = runpath.finding(plan, path, settings)
        if not files.linker_finds(name):
            plan = plan.adding(libs={name: path})
        if separate_libraries.product_of(name):
            plan = _with_needs_of(name, plan, files, settings)
        if name == "nvrtc" and (builtins := files.find("nvrtc-builtins")):
            # NVRTC opens this with dlopen, which does not search the program's RUNPATH.
            plan = plan.adding(last=[f"-Wl,--push-state,--no-as-needed,{builtins},--pop-state"])

    implied = list(files.static)
    if needs.relocatable:
        plan = _with_device_link(plan, link, settings, files.path("cudadevrt"))
        implied.append("cudadevrt")
    is_static = settings.choice("CUDA_RUNTIME", ("static", "shared")) == "static"
    if implied or needs.cuda_code or (needs.cuda_calls and toolkit):
        runtime = [name for name in files.named if name.startswith("cudart")]
        implied += runtime or ["cudart_static" if is_static else "cudart"]
    implied = [name for name in dict.fromkeys(implied) if plan.libs.get(name, name)]
    paths = [files.path(name) for name in implied]
    for path in paths:
        plan = runpath.finding(plan, path, settings)
    # cuSOLVER's archives call each other, and LIBS may have any order.
    plan = plan.adding(
        last=["-Wl,--start-group", *paths, "-Wl,--end-group"] if paths[1:] else paths
    )
    if any("_static" in name for name in implied):
        plan = plan.adding(last=_STATIC_RUNTIME_NEEDS)

    # A program's libraries may call the driver although its LIBS do not name it.
    for name in () if link.shared else libraries.DRIVER_HEADERS:
        if name not in files.named:
            plan, stub = with_stub(plan, name, named=False)
            if stub:
                plan = plan.adding(last=["-Wl,--push-state,--as-needed", stub, "-Wl,--pop-state"])
    return plan


def _with_needs_of(name: str, plan: LinkPlan, files: _Libraries, settings: Settings) -> LinkPlan:
    """Link the shared libraries that a separate library needs, as they will be loaded.

    cuTENSOR needs cuBLAS, and cannot know where that is. RUNPATH serves only a file's direct needs,
    so the target is made to need cuBLAS itself. Any other that lies beside the library, such as
    conda's newer libstdc++, is the copy that RUNPATH leads to, and so also the one to link.
    """
    path = files.path(name)
    is_systems = runpath.is_system_folder(os.path.dirname(path), settings)
    for soname in () if path.endswith(".a") else dynamic_section(open_span(path)).needed:
        needed = library_name(soname)
        is_known = libraries.known(needed)
        if needed in libraries.DRIVER_HEADERS or (is_systems and not is_known):
            continue
        if not (neighbour := files.find(needed) if is_known else path):
            if toolchains.optional_toolkit(settings):
                error = gpu_libraries.missing(needed, settings, needed_by=name)
                plan = plan._replace(if_it_fails=error.args)
        elif os.path.isfile(file := os.path.join(os.path.dirname(neighbour), soname)):
            flag = f"-Wl,--push-state,--no-as-needed,{file},--pop-state"
            if flag not in plan.last:
                plan = runpath.finding(plan.adding(last=[flag]), file, settings)
    return plan


def _with_device_link(plan: LinkPlan, link: Link, settings: Settings, runtime: str) -> LinkPlan:
    members, own = plan.needs.relocatable, link.expand("NVCCFLAGS")
    is_requested = archs.requested(settings) and not flags.names_archs(read_options(own))
    wanted = archs.for_cuda(settings) if is_requested else None
    targets = link_needs.device_link_targets(members, wanted)
    files = list(dict.fromkeys(member.input.path for member in members))
    output = os.path.join(link.scratch, "device-link.o")
    lto = any(member.contents.lto for member in members)
    nvcc, *host = cuda_command.device_linker(settings)
    if lto:
        nvcc = nvcc_for_lto(toolchains.toolkit(settings), Path(link.scratch, "toolkit"))
    command = [
        *(nvcc, *host),
        *([] if toolchains.cuda_clang(settings) else device_link.inherited_flags(own)),
        *link.expand("NVCCLINKFLAGS"),
        f"-L{os.path.dirname(runtime)}",
        *device_link.arguments(files, targets, output, lto=lto),
    ]
    return plan.adding(commands=[command], first=[output])


def explain_failure(link: Link, undefined: frozenset[str]) -> None:
    """Name the cause of a failed link, where it lies with the toolkit's libraries."""
    for name in link.line.unresolved:
        if not libraries.known(name) and (guess := did_you_mean(name, libraries.NAMES)):
            raise AccelError(f"LIBS names {name}, and no folder has lib{name}. {guess}")
    named = {name.partition("_static")[0] for name in link.libs}
    for symbol in sorted(undefined):
        library = libraries.library_of(symbol)
        if library and library not in (*named, "cudart", *libraries.DRIVER_HEADERS):
            raise AccelError(
                f"The code calls {symbol}, and LIBS does not name its library.",
                f"Add it: LIBS=['{library}']",
            )
