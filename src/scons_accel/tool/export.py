"""env.ExportLibrary: installing a library so that projects without this tool can use it."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import SCons.Node.FS
from SCons.Action import Action
from SCons.Builder import Builder
from SCons.Script import ARGUMENTS
from SCons.Util import flatten

from scons_accel import __version__, lazy
from scons_accel.errors import AccelError
from scons_accel.plan import compile as compile_planning
from scons_accel.plan import export as planning
from scons_accel.plan import package_files
from scons_accel.plan.model import Link, Source
from scons_accel.system.digests import digest
from scons_accel.system.programs import content_identity
from scons_accel.tool import archive_libs, scanner, settings
from scons_accel.tool.archive_libs import own_library
from scons_accel.tool.commands.tasks import typed_path
from scons_accel.tool.errors import user_errors
from scons_accel.tool.link import LinkAction
from scons_accel.tool.types import Env, Node
from scons_accel.toolchain.packages.package import Package

_LIBRARY = re.compile(r"(?:lib)?(.+?)\.(?:a|so(?:\.[\d.]+)?)")
_PROGRAM = LinkAction(None, shared=False)


def declare(
    env: Any,
    library: Any,
    headers: Any = (),
    *,
    name: str | None = None,
    version: str | None = None,
    defines: Any = (),
    packages: Any = (),
    prefix: Any = None,
) -> list[Node]:
    """Returns the installed files, which are also part of the alias `install`."""
    node = _the_library(env, library)
    name = name or _LIBRARY.sub(r"\1", node.name)
    version = str(version or node.env.subst("$SHLIBVERSION") or "0")
    if not re.fullmatch(r"\w[\w.+-]*", name) or not re.fullmatch(r"\d+(\.\d+){0,3}", version):
        raise AccelError(
            f"ExportLibrary has name={name!r} and version={version!r}, which pkg-config and CMake"
            " would not both take.",
            "Give one word, and numbers with dots: name='physics', version='1.2.0'",
        )
    public = [package for package in flatten([packages]) if package is not None]
    if not all(isinstance(package, Package) for package in public):
        raise AccelError(
            f"ExportLibrary has packages={packages!r}.",
            "Give what UsePackage returns: packages=[env.UsePackage('fmt')]",
        )
    root = _root(env, prefix)
    libraries, header_files = _with_own_libraries(node), dict(_headers(env, headers))
    is_static = archive_libs.is_built_archive(node)
    macros = settings.words(env.Override({"CPPDEFINES": defines or []}), "$_CPPDEFFLAGS")

    def write(target: list[Node]) -> Any:
        if _with_own_libraries(node) != libraries:
            raise AccelError(
                f"{node} needs a library of this build that was declared after ExportLibrary.",
                "Call ExportLibrary once all of them are declared.",
            )
        words, has_device_link = _needs_of_shared(libraries), False
        if is_static:
            with lazy.tempfile.TemporaryDirectory(prefix="scons-accel-export-") as scratch:
                link, read = _link_of(node, scratch), settings.read_settings(node.env)
                plan = planning.plan_for_archive(link, read)
                objects = planning.device_link_objects(plan, link)
                commands = [*plan.commands] if plan and objects else []
                commands.append([*settings.words(node.env, "$AR"), "rcs", str(target[3]), *objects])
                action = Action(list(map(settings.literal, commands)), "$NVCCLINKCOMSTR")
                if failure := action(target, [node], node.env):
                    return failure
                own = set(map(str, libraries))
                words = [*planning.needs_of_archive(plan, link, own, read), *words]
                has_device_link = bool(objects)
        package = package_files.Description(
            name,
            version,
            [re.sub(r"\.so\.[\d.]+$", ".so", each.name) for each in libraries],
            compile_flags(),
            [*words, *(word for each in public for word in each.link_words)],
            has_headers=bool(header_files),
            has_device_link=has_device_link,
        )
        for file, render in zip(target, package_files.FILES.values(), strict=False):
            Path(file.abspath).write_text(render(package))
        return 0

    def compile_flags() -> list[str]:
        flags = [*_gpu_include_flags(node, list(header_files.values())), *macros]
        return list(dict.fromkeys([*flags, *(f for each in public for f in each.compile_flags)]))

    def signature(target: Any, source: Any, env: Env, for_signature: bool) -> str:
        with user_errors():
            words = [each.link_words for each in public]
            return digest(__version__, version, compile_flags(), words, _link_signature(node))

    paths = [*package_files.FILES, *([package_files.DEVICE_LINK] if is_static else [])]
    paths = [path.format(name=name) for path in paths]
    targets = [node.dir.Dir("export").File(path) for path in paths]
    if targets[0].has_builder():
        raise AccelError(
            f"ExportLibrary is called twice for the package {name}.",
            f"Give each package a name of its own: name='{name}_static'",
        )
    builder = Builder(action=Action(_run, f"Exporting $SOURCE as {name}", varlist=["_ACCEL_SIGN"]))
    sources = [*libraries, *header_files.values()]
    builder(node.env, targets, sources, _ACCEL_SIGN=signature, _ACCEL_WRITE=write)

    installed = [file for each in libraries for file in _install_library(env, each, root)]
    files = {f"lib/{path}": file for path, file in zip(paths, targets, strict=True)}
    files |= {f"include/{path}": file for path, file in header_files.items()}
    for path, file in files.items():
        installed += env.Install(os.path.dirname(f"{root}/{path}"), file)
    env.Alias("install", installed)
    return installed


def _run(target: list[Node], source: list[Node], env: Env) -> Any:
    """No closure: SCons would sign what one holds, addresses and all."""
    with user_errors():
        return env["_ACCEL_WRITE"](target)


def _root(env: Any, prefix: Any) -> str:
    """SCons applies --install-sandbox only to a folder that is given by its name."""
    typed = ARGUMENTS.get("prefix")
    root = env.Dir(typed_path(typed) if typed else prefix or env.get("PREFIX") or "/usr/local")
    return str(root.abspath).replace("$", "$$")


def _the_library(env: Env, library: Any) -> Node:
    nodes = env.arg2nodes(library, env.fs.File)
    if len(nodes) != 1 or not nodes[0].has_builder() or not _LIBRARY.fullmatch(nodes[0].name):
        raise AccelError(
            f"ExportLibrary takes one library of this build, and got {list(map(str, nodes))}.",
            "For example: env.ExportLibrary(env.StaticLibrary('physics', sources), 'include')",
        )
    return nodes[0]


def _headers(env: Env, headers: Any) -> Iterator[tuple[str, Node]]:
    """Each with its path under include/. A folder gives what is in it."""
    for node in env.arg2nodes(headers or [], env.fs.Entry):
        if _is_folder(node):
            yield from _files_under(node, "")
        else:
            yield node.name, env.File(node)


def _is_folder(node: Node) -> bool:
    return isinstance(node, SCons.Node.FS.Dir) or os.path.isdir(node.srcnode().abspath)


def _files_under(node: Any, path: str) -> Iterator[tuple[str, Node]]:
    folder = node.dir.Dir(node.name)
    for entry in folder.glob("*"):
        if _is_folder(entry):
            yield from _files_under(entry, f"{path}{entry.name}/")
        else:
            yield f"{path}{entry.name}", folder.File(entry.name)


def _gpu_include_flags(library: Node, headers: Sequence[Node]) -> list[str]:
    """The folders that a C++ file of this build would get for including these headers."""
    facts = [scanner.facts(header) for header in headers]
    source = Source("", "", "c++", facts, (), settings.expander(library.env, [library], []))
    plan = compile_planning.plan_compile(source, lambda: settings.read_settings(library.env))
    return [f"-I{word}" for word in plan.flags if not word.startswith("-")]


def _with_own_libraries(library: Node, users: tuple[Node, ...] = ()) -> list[Node]:
    """It and the libraries of this build that must be installed with it, each before its needs."""
    order = [library]
    for entry in settings.lib_entries(library.env):
        if (needed := own_library(entry, library)) and needed not in (library, *users):
            order += _with_own_libraries(needed, (library, *users))
    if not archive_libs.is_built_archive(library):  # Its archives are inside it.
        order = [node for node in order if not archive_libs.is_built_archive(node)]
    return list(reversed(dict.fromkeys(reversed(order))))


def _program_env(archive: Node) -> Env:
    """That of a C program which takes all of the archive, and so needs all that it does."""
    env, (_, *others) = archive.env, _with_own_libraries(archive)
    archives = list(filter(archive_libs.is_built_archive, [archive, *others]))
    outside = [e for a in archives for e in settings.lib_entries(a.env) if not own_library(e, a)]
    flags = [w for w in settings.words(env, "$LINKFLAGS") if w.startswith(planning.RUNTIME_FLAGS)]
    return env.Override(
        {
            "LINK": "$CC",
            "LINKFLAGS": [*settings.literal(flags), "-Wl,--whole-archive"],
            "_LIBDIRFLAGS": f"-Wl,--no-whole-archive {env['_LIBDIRFLAGS']}",
            "LIBPATH": [folder for each in archives for folder in archive_libs.libpath(each)],
            "LIBS": [*others, *outside],
        }
    )


def _link_of(archive: Node, scratch: str) -> Link:
    env = _program_env(archive)
    return _PROGRAM.describe([archive], [archive], env, settings.read_settings(env), scratch)


def _link_signature(library: Node) -> object:
    if not archive_libs.is_built_archive(library):
        return ()  # All that decides its needs is in the file.
    link = _link_of(library, "")
    files = [each.path for each in link.line.inputs]
    identity = _PROGRAM.signature([library], [library], _program_env(library))
    return link.words, files, content_identity([os.path.abspath(f) for f in files]), identity


def _needs_of_shared(libraries: Sequence[Node]) -> list[str]:
    shared = [node.abspath for node in libraries if not archive_libs.is_built_archive(node)]
    return list(dict.fromkeys(w for path in shared for w in planning.needs_of_shared_library(path)))


def _install_library(env: Any, library: Node, root: str) -> list[Node]:
    """Several packages may need one library, which is installed once."""
    installed: dict[str, list[Node]] = getattr(library.attributes, "accel_installed", {})
    library.attributes.accel_installed = installed
    if root not in installed:
        is_static = archive_libs.is_built_archive(library)
        install = env.Install if is_static else env.InstallVersionedLib
        installed[root] = install(f"{root}/lib", library)
    return installed[root]
