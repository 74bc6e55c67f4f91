"""Carrying out a CompilePlan: in the signature, and in the command."""

import contextlib
import os
import shlex
from collections.abc import Callable, Sequence
from typing import Any

import SCons.Action
import SCons.Node.FS
from SCons.Script import ARGUMENTS

from scons_accel import lazy
from scons_accel.errors import AccelError
from scons_accel.inputs.ledger import Compiling
from scons_accel.plan import compile as planning
from scons_accel.plan import cuda_host, toolchains
from scons_accel.plan import routing as routes
from scons_accel.plan.model import CompilePlan, Source
from scons_accel.plan.models import openmp
from scons_accel.plan.settings import COMPILER_VARIABLES, Settings, is_on
from scons_accel.source import c_source
from scons_accel.source.directives import OPENACC, OPENMP
from scons_accel.source.suffixes import C_FAMILY
from scons_accel.system.files import read_text
from scons_accel.system.shellwords import plain_words
from scons_accel.tool import internals, languages, routing, scanner, settings, spawn
from scons_accel.tool.actions import Wrapper
from scons_accel.tool.errors import user_errors
from scons_accel.tool.planned_env import planned_env, source_names
from scons_accel.tool.session import session
from scons_accel.tool.types import Env, Node


def share_libs(target: Node, env: Env) -> bool:
    """A second program declares this object. It gets the headers of the GPU libraries of both."""
    if not isinstance(target.builder.action, CompileAction):
        return False
    libs = session.shared_libs.setdefault(target, settings.lib_names(target.env))
    libs += settings.lib_names(env)
    return bool(planning.models_of(Source("", "", "c", (), libs, str.split)))


def describe(target: Node, source: Node, env: Env, headers: Sequence[Node]) -> Source:
    language = languages.language_of(source, env)
    facts = [scanner.facts(node) for node in (source, *headers)] if language in C_FAMILY else []
    libs = session.shared_libs.get(target) or settings.lib_names(env) if facts else ()
    paths = source.get_internal_path(), target.get_internal_path()
    return Source(*paths, language, facts, libs, settings.expander(env, [target], [source]))


def plan_of(target: Node, source: Node, env: Env) -> tuple[CompilePlan, Source]:
    described = describe(target, source, env, target.implicit or ())
    needs_record = False
    if described.language == "fortran":
        plan, described = lazy.fortran.plan_of(target, described, env)
    elif described.language in C_FAMILY:
        plan, described, needs_record = _plan_c_family(target, source, env, described)
    else:
        plan = planning.plan_compile(described, lambda: settings.read_settings(env))
    session.plans[target] = plan
    if (plan.uses or needs_record) and plan.language != "fortran" and "SCONF_NODE" not in env:
        session.recorded.add(target)
    else:
        session.recorded.discard(target)
    return plan, described


def _plan_c_family(
    target: Node, source: Node, env: Env, described: Source
) -> tuple[CompilePlan, Source, bool]:
    """With whether its route needs a record of what the compiler reads."""
    languages.check_compiler(target, source, env, described.language)
    session.explanations.pop(target, None)
    route, needs_record, is_outdated, _ = routing.routed(target, source, env, described)
    described = described._replace(directives=routes.kinds(route))
    try:
        plan = planning.plan_compile(described, lambda: settings.read_settings(env))
    except AccelError:
        if target not in session.unsettled:
            raise
        # The last build's route cannot be taken any more. Its job will find out if it must be.
        return CompilePlan(described.language, identity=("unsettled",)), described, True
    if needs_record:
        verdicts = sorted((kind, finding.verdict) for kind, finding in route.items())
        plan = plan.adding(identity=f"route {verdicts} {is_outdated}")
    if OPENMP in route:  # Its verdict also rests on whether the user has asked for offloading.
        plan = plan.adding(identity=f"asked {openmp.is_asked_for(settings.read_settings(env))}")
    if described.directives != route.keys():  # Another compiler may find the dead ones alive.
        suspected = described._replace(directives=frozenset(route))
        asked = planning.plan_for_confirming(suspected, settings.read_settings(env))
        plan = plan.adding(identity=" ".join(asked.identity))
    if is_on("ACC_EXPLAIN", ARGUMENTS.get("acc_explain")):
        session.explanations[target] = lambda: routes.explain(described.path, route, plan, _line_of)
    return plan, described, needs_record


def _line_of(file: str, kind: str) -> int | None:
    return c_source.directive_line(read_text(file), kind) if os.path.isfile(file) else None


class CompileAction(Wrapper):
    def signature(self, target: list[Node], source: list[Node], env: Env) -> str:
        plan = plan_of(target[0], source[0], env)[0]
        if OPENACC in plan.uses and "acc_patch" in ARGUMENTS:  # Only a compile finds the repairs.
            target[0].set_always_build()
            target[0].set_nocache()
        return " ".join(plan.identity)

    def run(self, target: list[Node], source: list[Node], env: Env, act: Any) -> Any:
        plan, described = plan_of(target[0], source[0], env)
        models, stock_env = planning.models_of(described), env
        if not models and plan.language != "fortran" and target[0] not in session.recorded:
            return act(env)
        read, is_check = settings.read_settings(env), "SCONF_NODE" in env
        for model in () if is_check else models:
            model.check(plan, described, read)
        is_fortran = plan.language == "fortran"
        env, flags = lazy.fortran.for_command(target[0], env) if is_fortran else (env, [])
        env = planned_env(plan, source[0], env, flags)
        if target[0] in session.recorded:
            # ccache's direct mode misses a new header that hides another, and gives the old object.
            env = spawn.with_variables(env, CCACHE_NODIRECT="1")
        with _recording(plan, target[0], source[0], env, read) as compiling:
            if plan.language == "cuda" and spawn.can_stage(env, read):
                env = spawn.staged(env, str(source[0]), read, compiling)
            elif compiling.flags:
                more = list(map(shlex.quote, compiling.flags))
                env = _at_compile(
                    env, source[0], lambda w, at, run: run([*w[: at + 1], *more, *w[at + 1 :]])
                )
            acc = plan.offload_for(OPENACC)  # OpenMP gets neither repairs nor feedback.
            is_offloaded = acc and acc.target in ("gpu", "multicore")
            if is_offloaded and plan.language != "cuda" and not is_check:
                described = described._replace(path=str(source[0].srcnode()))
                run = lazy.offload.runner(plan, described, target[0], read)
                env = _at_compile(env, source[0], run)
            status = act(env)
            compiling.succeeded = not status and SCons.Action.execute_actions
            if compiling.succeeded and plan.offload and plan.language == "cuda":
                plan.offload.family.finish_cuda_object(plan.offload, target[0].abspath)
        for model in models if status and not is_check else ():
            model.explain_failed_compile(plan, described._replace(path=str(source[0])), read)
        files = compiling.files_read if compiling.succeeded else None
        if files and routing.settle_after_compile(
            target[0], source[0], stock_env, described, files
        ):
            return self.run(target, source, stock_env, act)
        return status

    def get_implicit_deps(self, target: Any, source: Any, env: Env, executor: Any = None) -> Any:
        is_signed = False
        headers: list[Node] = []
        with user_errors(once=False):  # SCons may drop this error for a later one.
            language = languages.language_of(source[0], env)
            if language == "fortran":
                headers, is_signed = lazy.fortran.dependencies(target[0])
            elif language in C_FAMILY:
                headers = scanner.indirect_headers(target[0], source[0], env)
                is_signed = language == "cuda" or bool(scanner.facts(source[0]).unconditional)
        # SCons would add the first word's file; for these the signature has the whole toolchain.
        return headers if is_signed else [*headers, *super().get_implicit_deps(target, source, env)]


def _recording(
    plan: CompilePlan, target: Node, source: Node, env: Env, read: Settings
) -> contextlib.AbstractContextManager[Compiling]:
    if target not in session.recorded or not SCons.Action.execute_actions:
        return contextlib.nullcontext(Compiling())
    prefix, language = settings.prefix_of(target), plan.language
    if language == "cuda":
        template, host = f"$_{prefix}NVCC", cuda_host.cxx_of_cuda(read)
        language = "cuda" if toolchains.cuda_clang(read) else "cu"
    else:
        variable = prefix + COMPILER_VARIABLES[language]
        flags = settings.cxx_flags(prefix).replace(
            "CXXFLAGS", "CFLAGS" if language == "c" else "CXXFLAGS"
        )
        template = f"${variable} {flags}"
        host = toolchains.identify(read, settings.variable_words(env, variable), language)
    argv = settings.words(env, template, [target], [source])
    known = (node for node in target.implicit or () if isinstance(node, SCons.Node.FS.File))
    return session.ledger.recording(
        target.get_internal_path(),
        lazy.header_lists.CompilerCommand(argv, toolchains.command_environ(read), language, host),
        [str(node.rfile()) for node in (source, *known)],
        map(str, target.ignore or ()),
        lambda path: internals.known_node(env.fs.Top, path) is not None,
        session.routes[target].earlier if target in session.routes else None,
    )


def _at_compile(env: Env, source: Node, handle: Callable[[list[str], int, spawn.Run], int]) -> Env:
    """`handle` runs the line of the command that compiles. It is told which word is the source."""
    names = source_names(source)

    def each_line(words: list[str], _environ: object, run: spawn.Run) -> int:
        places = [at for at, word in enumerate(words) if names & {word, *(plain_words(word) or ())}]
        return handle(words, places[-1], run) if places and "-c" in words else run(words)

    return spawn.intercepted(env, each_line)
