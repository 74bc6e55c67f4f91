"""CUDA: .cu files, and C or C++ that calls the toolkit's libraries."""

import functools
import re
from collections.abc import Sequence

from scons_accel import lazy
from scons_accel.plan import archs, cuda_command, gpu_libraries, headers, toolchains
from scons_accel.plan.model import CompilePlan, Link, LinkPlan, LinkTarget, Model, Source
from scons_accel.plan.settings import Settings
from scons_accel.source.c_source import Include
from scons_accel.source.link_line import find_library
from scons_accel.source.nvcc_options import read_options, with_flag_variables
from scons_accel.toolchain.cuda import libraries, separate_libraries, static_libraries
from scons_accel.toolchain.cuda.places import runtime_release

_CALL = re.compile(r"(cuda|cu|nvml)[A-Z]")


class Cuda(Model):
    name = "cuda"

    def detect(self, source: Source) -> bool:
        return source.language == "cuda" or (
            source.language != "fortran"
            and (
                any(map(libraries.known, source.libs))
                or any(_names_toolkit_header(facts.includes) for facts in source.facts)
            )
        )

    def compile(self, plan: CompilePlan, source: Source, settings: Settings) -> CompilePlan:
        if source.language == "cuda":
            plan = plan.adding(self.name, identity=cuda_command.identity(settings))
            return _with_separate_headers(plan, source, settings)
        # The include may be under an #ifdef, so a missing toolkit is no error yet.
        if not (toolkit := toolchains.optional_toolkit(settings)):
            return plan
        separate = gpu_libraries.separate_include_dirs(source, settings)
        # They come first, but for one such as conda's, which also holds another toolkit's headers.
        first = [f for f in separate if gpu_libraries.ahead_of_toolkit(f, source, settings)]
        others = [folder for folder in separate if folder not in (*first, *toolkit.include_dirs)]
        late = [folder for folder in others if runtime_release([folder])]
        early = [folder for folder in separate if folder not in (*late, *toolkit.include_dirs)]
        searched = toolchains.compiler(settings, source.language).include_dirs
        folders = [f for f in (*early, *toolkit.include_dirs, *late) if f not in searched]
        flags = headers.system_include_flags(folders, source, settings)
        return plan.adding(self.name, flags=flags, identity=" ".join([toolkit.identity, *separate]))

    def check(self, plan: CompilePlan, source: Source, settings: Settings) -> None:
        """A library that the link would miss is named now, before its header is missed."""
        for name in filter(libraries.known, source.libs):
            if separate_libraries.product_of(name):
                continue  # This build may be about to make it.
            folders = gpu_libraries.libpath(source.expand)
            if not find_library(name, [*folders, *toolchains.system_library_dirs(settings)]):
                toolkit = toolchains.toolkit(settings)
                if name not in libraries.DRIVER_HEADERS and not libraries.locate(name, toolkit):
                    raise libraries.missing(name, toolkit)

    def explain_failed_compile(self, plan: CompilePlan, source: Source, settings: Settings) -> None:
        gpu_libraries.explain_missing_header(plan, source, settings)

    def for_editor(self, argv: list[str], source: Source, settings: Settings) -> list[str]:
        if source.language == "cuda":
            return [*argv, *_with_separate_headers(CompilePlan("cuda"), source, settings).flags]
        return super().for_editor(argv, source, settings)

    def is_called_by(self, symbols: frozenset[str], *, has_kernels: bool) -> bool:
        return has_kernels or any(map(_CALL.match, symbols))

    def link_identity(self, target: LinkTarget, settings: Settings) -> Sequence[object]:
        named = list(filter(libraries.known, target.libs))
        toolkit = (
            toolchains.optional_toolkit(settings) if named or self.name in target.uses else None
        )
        if not toolkit:
            return ()
        has_separate = any(map(separate_libraries.product_of, named))
        folders = gpu_libraries.libpath(target.expand) if has_separate else ()
        locate = functools.partial(gpu_libraries.locate, settings=settings, folders=folders)
        nvcc_flags = [*target.expand("NVCCLINKFLAGS"), *settings.nvccflags]
        return (
            (toolkit.identity, toolkit.library_dirs, toolchains.compiler(settings, "c++").identity),
            list(map(locate, named)),
            static_libraries.identity([*named, "cudart_static", "cudadevrt"], toolkit, locate),
            (settings.get("CUDA_RUNTIME"), archs.requested(settings)),
            read_options(with_flag_variables(nvcc_flags, settings.shell.environ)).words,
        )

    def takes_part(self, link: Link, settings: Settings) -> bool:
        return (
            self.name in link.uses
            or any(map(libraries.known, link.libs))
            or any(lazy.cuda_link.driver_calls(link, settings))
        )

    def link(self, plan: LinkPlan, link: Link, settings: Settings) -> LinkPlan:
        return lazy.cuda_link.add(plan, link, settings)


def _with_separate_headers(plan: CompilePlan, source: Source, settings: Settings) -> CompilePlan:
    if not (folders := gpu_libraries.separate_include_dirs(source, settings)):
        return plan
    # nvcc names its toolkit's folder with -I, which is searched before any -isystem.
    first = [f for f in folders if gpu_libraries.ahead_of_toolkit(f, source, settings)]
    flags = [f"-I{folder}" for folder in first]
    flags += headers.system_include_flags([f for f in folders if f not in first], source, settings)
    return plan.adding(flags=flags, identity=" ".join([*folders, *first]))


@functools.cache
def _names_toolkit_header(includes: tuple[Include, ...]) -> bool:
    return any(
        libraries.is_toolkit_header(name) or separate_libraries.library_of_header(name)
        for name in (include.name for include in includes)
    )
