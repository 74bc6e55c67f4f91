"""Carrying out a LinkPlan."""

import os
import re
from typing import Any

import SCons.Action
from SCons.Tool.cxx import iscplusplus
from SCons.Tool.FortranCommon import isfortran
from SCons.Tool.linkCommon import smart_link
from SCons.Util import flatten

from scons_accel import lazy
from scons_accel.errors import AccelError
from scons_accel.plan import link as planning
from scons_accel.plan import runpath, toolchains
from scons_accel.plan.model import CompilePlan, Link, LinkPlan, LinkTarget
from scons_accel.plan.settings import Settings
from scons_accel.source import link_line
from scons_accel.source.suffixes import OBJECTS
from scons_accel.system.programs import content_identity
from scons_accel.tool import archive_libs, internals, settings, spawn
from scons_accel.tool.actions import Wrapper
from scons_accel.tool.session import session
from scons_accel.tool.types import Env, Node
from scons_accel.toolchain.host import folders_in

_STOCK_DRIVERS = ("$SMARTLINK", "$LINK")
_SHARED_LIBRARY = re.compile(r"(.+)\.so(\.[\d.]+)?")


def smart_link_with_fortran(source: Any, target: Any, env: Env, for_signature: bool) -> Any:
    """SCons's choice of driver. Its warning on Fortran with C++ is left out: both get a runtime."""
    if session.fortran and isfortran(env, source):
        return "$CXX" if iscplusplus(source) else "$FORTRAN"
    return smart_link(source, target, env, for_signature)


def _parts(node: Node) -> list[CompilePlan]:
    """How this build compiles an object, or the members of an archive."""
    if plan := session.plans.get(node):
        return [plan]
    members = node.sources if str(node).endswith((*OBJECTS, ".a")) else ()
    return [session.plans[member] for member in members if member in session.plans]


def _uses(nodes: list[Node]) -> frozenset[str]:
    """Only files that this build did not compile are read."""
    uses: set[str] = set()
    for node in nodes:
        parts = _parts(node)
        uses.update(*(part.uses for part in parts))
        is_all_ours = parts and len(parts) >= len(node.sources)
        if not is_all_ours and str(node).endswith((*OBJECTS, ".a")):
            uses |= planning.uses_of_file(node.rfile().abspath)
    return frozenset(uses)


class LinkAction(Wrapper):
    def __init__(self, inner: Any, *, shared: bool) -> None:
        super().__init__(inner)
        self.shared = shared
        self.variable = "SHLINK" if shared else "LINK"

    def signature(self, target: list[Node], source: list[Node], env: Env) -> str:
        inputs = [*source, *(target[0].implicit or ())]
        env = archive_libs.with_gpu_libraries(env, inputs)
        uses, libs = _uses(inputs), settings.lib_names(env)
        known = LinkTarget(uses, libs, settings.expander(env, target, source))
        identity = planning.link_identity(known, settings.read_settings(env))
        if archives := env.get("_ACCEL_PACKAGE_ARCHIVES"):
            identity += content_identity(archives)
        return " ".join([identity, *self._own_flags(target[0], inputs, uses, env)])

    def run(self, target: list[Node], source: list[Node], env: Env, act: Any) -> Any:
        inputs, read = [*source, *(target[0].implicit or ())], settings.read_settings(env)
        env = archive_libs.with_gpu_libraries(env, inputs)
        with lazy.tempfile.TemporaryDirectory(prefix=planning.SCRATCH_PREFIX) as scratch:
            link = self.describe(target, source, env, read, scratch)
            plan = planning.plan_link(link, read)
            if flags := self._own_flags(target[0], inputs, _uses(inputs), env):
                own = settings.literal(lazy.driver.spelled_for_driver(flags, plan, link, read))
                env = env.Override({"_ACCEL_OWN": own, "__RPATH": f"{env['__RPATH']} $_ACCEL_OWN"})
            for command in plan.commands if plan else ():
                action = SCons.Action.Action([settings.literal(command)], "$NVCCLINKCOMSTR")
                if failure := act(env, action):
                    return failure
            if plan:
                env = _planned_env(plan, link, source, env, read)
            if plan or flags:
                env = _with_ld_run_path(plan, link, env, read)
            if failure := act(env):
                planning.explain_failure(plan, link)
            elif plan and not link.dry_run:
                planning.verify(plan, link)
            return failure

    def describe(
        self, target: list[Node], source: list[Node], env: Env, read: Settings, scratch: str
    ) -> Link:
        template = f"${self.variable}FLAGS $SOURCES $_LIBDIRFLAGS $_LIBFLAGS"
        words = settings.words(env, template, target, source)
        expand = settings.expander(env, target, source)
        try:
            has_libraries = any(word.startswith("-l") for word in words)
            folders = toolchains.compiler(read, "c").library_dirs if has_libraries else ()
        except AccelError:
            folders = ()
        line, inputs = link_line.read_line(words, folders), [*source, *(target[0].implicit or ())]
        others = {each.path for each in line.inputs} - set(map(str, inputs))
        is_chosen = env.get("LINK") == "$SMARTLINK" and env[self.variable] in _STOCK_DRIVERS
        return Link(
            target=target[0].get_internal_path(),
            shared=self.shared,
            driver=None if is_chosen else tuple(expand(self.variable)),
            words=words,
            line=line,
            libs=settings.lib_names(env),
            compiled={str(node): parts for node in inputs if (parts := _parts(node))},
            source_languages=frozenset(
                session.plans[n].language for n in source if n in session.plans
            ),
            uses=_uses(inputs).union(*map(planning.uses_of_file, others)),
            expand=expand,
            dry_run=not SCons.Action.execute_actions,
            scratch=scratch,
        )

    def _own_flags(
        self, target: Node, inputs: list[Node], uses: frozenset[str], env: Env
    ) -> list[str]:
        """What lets a GPU program find the project's shared libraries, built or installed."""
        keys = map(_library_key, inputs) if session.libraries else ()
        libraries = [session.libraries[key] for key in keys if key in session.libraries]
        # An exported library must be as easy to move as one with GPU code.
        has_gpu_code = bool(uses - {"fortran"}) or hasattr(target.attributes, "accel_installed")
        is_for_gpu = has_gpu_code or any(for_gpu for _, for_gpu in libraries)
        pairs = [(target, library) for library, _ in libraries if is_for_gpu]
        pairs += [(a, b) for _, library in pairs for a in _copies(target) for b in _copies(library)]
        flags = runpath.relative_flags((a.dir.abspath, b.dir.abspath) for a, b in pairs)
        if self.shared and (key := _library_key(target)):
            session.libraries[key] = target, is_for_gpu
        # Without a name of its own, a library is recorded by the path that it was linked from.
        lacks_name = self.shared and has_gpu_code and not env.get("SHLIBVERSION")
        if lacks_name and "soname" not in env.subst("$SHLINKFLAGS"):
            flags += ["-Xlinker", f"-soname={target.name}"]
        return flags


def _library_key(node: Node) -> tuple[Node, str] | None:
    """The same for libk.so.1.2 and its links."""
    match = _SHARED_LIBRARY.fullmatch(getattr(node, "name", ""))
    return (node.dir, match[1]) if match else None


def _copies(node: Node) -> list[Node]:
    return [copy for copy in internals.installed_files() if node in copy.sources]


def _planned_env(plan: LinkPlan, link: Link, source: list[Node], env: Env, read: Settings) -> Env:
    """The environment in which SCons's stock command is the planned one."""
    files = {name: path and env.File(os.path.abspath(path)) for name, path in plan.libs.items()}
    libs = (files.get(entry, entry) for entry in settings.lib_entries(env))
    folders = [
        link_line.without_stubs(folder) if isinstance(folder, str) else folder
        for folder in flatten(env.get("RPATH") or [])
    ]
    overrides = {
        "LIBS": [entry for entry in libs if entry is not None],
        "RPATH": [f for f in folders if f and not link_line.is_stub_folder(env.subst(str(f)))],
        "_ACCEL_FIRST": settings.literal(plan.first),
        "_ACCEL_LAST": settings.literal(plan.last),
        "__RPATH": f"{env['__RPATH']} $_ACCEL_FIRST",
        "_LIBFLAGS": f"{env['_LIBFLAGS']} $_ACCEL_LAST",
    }
    if plan.driver:
        overrides[link.variable] = settings.literal(plan.driver)
    if plan.replaced:
        kept = [node for node in source if str(node) not in plan.replaced]
        name = f"{link.variable}COM"
        if not isinstance(env[name], str) or "$SOURCES" not in env[name]:
            raise AccelError(
                f"{name} has no $SOURCES, so {plan.replaced[0]} cannot be linked ahead of the"
                f" other objects of {link.target}.",
                f"Leave {name} as SCons sets it, or put that object into a SharedLibrary.",
            )
        overrides |= {name: env[name].replace("$SOURCES", "$_ACCEL_KEPT"), "_ACCEL_KEPT": kept}
    if any("stubs" in word for word in link.words):
        name = f"{link.variable}FLAGS"
        flags = link_line.without_stub_rpaths(link.expand(name))
        overrides[name] = settings.literal(lazy.driver.spelled_for_driver(flags, plan, link, read))
    return env.Override(overrides)


def _with_ld_run_path(plan: LinkPlan | None, link: Link, env: Env, read: Settings) -> Env:
    """The linker ignores LD_RUN_PATH once it is given -rpath, so its folders become flags too."""
    if not (folders := folders_in(read.shell.environ, "LD_RUN_PATH")):
        return env
    flags = runpath.flags(folder for folder in folders if not link_line.is_stub_folder(folder))
    words = settings.literal(lazy.driver.spelled_for_driver(flags, plan, link, read))
    env = env.Override({"_ACCEL_RUN": words, "_LIBFLAGS": f"{env['_LIBFLAGS']} $_ACCEL_RUN"})
    return spawn.with_variables(env, LD_RUN_PATH="")
