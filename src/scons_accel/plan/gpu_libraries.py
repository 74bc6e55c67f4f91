"""Where NVIDIA's libraries and headers are under some settings, and what to say if one is not."""

import os
import re
from collections.abc import Sequence

from scons_accel import lazy
from scons_accel.errors import AccelError
from scons_accel.plan import cuda_command, toolchains
from scons_accel.plan.model import CompilePlan, Expand, Source
from scons_accel.plan.settings import Settings
from scons_accel.system.digests import content_digest
from scons_accel.system.memo import memoized
from scons_accel.system.process import ask
from scons_accel.toolchain.cuda import libraries, separate_libraries
from scons_accel.toolchain.cuda.places import runtime_release
from scons_accel.toolchain.cuda.separate_libraries import Installation

# a.c:1:10: fatal error: curand.h: No such file  |  a.c:1:10: fatal error: 'curand.h' file not found
_MISSING_HEADER = r"fatal error: '?([^\s:']+)(?:: No such file|' file not found)"


def libpath(expand: Expand) -> tuple[str, ...]:
    flags = [*expand("_LIBDIRFLAGS"), *expand("LINKFLAGS")]
    return tuple(word[2:] for word in flags if word.startswith("-L"))


@memoized
def _installation(name: str, folders: tuple[str, ...], settings: Settings) -> Installation | None:
    toolkit = toolchains.optional_toolkit(settings)
    return separate_libraries.find(name, folders, toolkit, settings.shell.with_modules)


def locate(name: str, settings: Settings, folders: Sequence[str] = ()) -> str | None:
    """The file that the tool supplies for a name in LIBS. `folders` is LIBPATH."""
    if separate_libraries.product_of(name):
        installation = _installation(name, tuple(folders), settings)
        return installation.library if installation else None
    toolkit = toolchains.optional_toolkit(settings)
    return libraries.locate(name, toolkit) if toolkit else None


def separate_include_dirs(source: Source, settings: Settings) -> list[str]:
    """For each separate library that LIBS names, or whose header the source may include."""
    included = map(separate_libraries.library_of_header, _included(source))
    names = [*filter(separate_libraries.product_of, source.libs), *filter(None, included)]
    folders = libpath(source.expand) if names else ()
    installations = (_installation(name, folders, settings) for name in dict.fromkeys(names))
    return list(dict.fromkeys(i.include_dir for i in installations if i and i.include_dir))


def ahead_of_toolkit(folder: str, source: Source, settings: Settings) -> bool:
    """Whether the toolkit has another release of a separate library's header in this folder."""
    if not (toolkit := toolchains.optional_toolkit(settings)):
        return False
    for product in separate_libraries.PRODUCTS:
        own, other = f"{folder}/{product.name}.h", toolkit.header(f"{product.name}.h")
        if not (other and os.path.isfile(own)) or content_digest([own]) == content_digest([other]):
            continue
        if runtime_release([folder]) and f"-I{folder}" not in source.expand("_CPPINCFLAGS"):
            raise AccelError(
                f"{own} and the toolkit's {other} are not the same. The first belongs to the"
                " library, but its folder also has the headers of another CUDA toolkit.",
                f"Take the toolkit's copy: {product.name.upper()}_HOME={toolkit.root} scons",
                f"Or put {folder} on CPPPATH.",
            )
        return True
    return False


def _included(source: Source) -> list[str]:
    return [include.name for facts in source.facts for include in facts.includes]


def missing(name: str, settings: Settings, *, needed_by: str = "", header: str = "") -> AccelError:
    toolkit, shell = toolchains.toolkit(settings), settings.shell
    if product := separate_libraries.product_of(name):
        return lazy.cuda_advice.no_separate_library(
            name, header, product, toolkit, shell.with_modules, shell.modules
        )
    return libraries.missing(name, toolkit, needed_by=needed_by, header=header)


def explain_missing_header(plan: CompilePlan, source: Source, settings: Settings) -> None:
    """After a compile that failed: raise if it was for want of one of NVIDIA's headers.

    An include may be under an #ifdef, so the scan only decides whether the preprocessor is asked.
    """
    toolkit = toolchains.optional_toolkit(settings)
    suspects = filter(libraries.library_of_header, [*_included(source), libraries.CCCL_HEADER])
    if toolkit and all(map(toolkit.header, suspects)):
        return
    variables = ("CFLAGS" if source.language == "c" else "CXXFLAGS", "CCFLAGS", "_CCCOMCOM")
    flags = [*(word for name in variables for word in source.expand(name)), *plan.flags]
    if source.language == "cuda":
        command = list(cuda_command.command(settings, flags, source.path, "object"))
    else:
        command = [*(plan.compiler or settings.compilers[source.language]), *flags]
    environ = toolchains.command_environ(settings)
    with lazy.tempfile.TemporaryDirectory(prefix="scons-accel-header-") as scratch:
        reply = ask([*command, "-E", source.path, "-o", os.path.join(scratch, "text")], environ)
    match = re.search(_MISSING_HEADER, reply.err)
    if match and (name := libraries.library_of_header(match[1])):
        raise missing(name, settings, header=match[1])
