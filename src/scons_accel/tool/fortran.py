"""The steps of a Fortran object: its declaration, its dependencies, its plan and its command."""

from SCons.Script import ARGUMENTS, GetOption

from scons_accel.errors import AccelError
from scons_accel.plan import compile as planning
from scons_accel.plan import routing
from scons_accel.plan.fortran import compile as fortran_planning
from scons_accel.plan.fortran.graph import NotGenerated
from scons_accel.plan.model import CompilePlan, Source
from scons_accel.plan.offload_compiler import asked_target
from scons_accel.plan.settings import is_on
from scons_accel.source.fortran.scan import directive_line
from scons_accel.system.files import read_text
from scons_accel.tool import internals, settings, spawn
from scons_accel.tool.fortran_graph import FortranRun
from scons_accel.tool.session import session
from scons_accel.tool.types import Env, Node
from scons_accel.toolchain.fortran.options import Options


def _run() -> FortranRun:
    assert session.fortran
    return session.fortran


def declare(target: Node, source: Node, env: Env) -> None:
    named = env.get("FORTRANMODDIR")
    if isinstance(named, str):
        named = env.subst(named, 0, [target], [source])
    folder = env.arg2nodes(named, env.fs.Dir)[0] if named else None
    session.fortran = session.fortran or FortranRun(env)
    session.fortran.declared.setdefault(target, (source, env, env.fs.getcwd(), folder))


def dependencies(target: Node) -> tuple[list[Node], bool]:
    """What the object reads, and whether its signature has the whole toolchain."""
    (build, obj), top = _run().object_of(target), _run().graph.top
    try:
        files, commands = build.dependencies(obj)
    except NotGenerated as waiting:
        nodes = list(map(top.File, waiting.paths))
        return [internals.Gate(nodes, lambda: internals.scan_again(target))], False
    except AccelError:
        if GetOption("clean"):
            return [], False
        raise
    return [*map(top.File, files), *map(target.env.Value, commands)], bool(obj.directives)


def plan_of(target: Node, source: Source, env: Env) -> tuple[CompilePlan, Source]:
    build, obj = _run().object_of(target)
    try:
        source = source._replace(directives=obj.directives)
        plan = planning.plan_compile(source, lambda: obj.settings)
        own = settings.variable_words(env, obj.dialect)
        plan = fortran_planning.with_compiler(plan, build, obj, own)
    except NotGenerated:  # Only --implicit-cache asks so early, and then it scans.
        return CompilePlan("fortran", identity=("not generated",)), source
    if is_on("ACC_EXPLAIN", ARGUMENTS.get("acc_explain")):
        form = obj.compiler(obj.command)[1].form
        routing.explain(
            source.path,
            obj.route,
            plan,
            lambda file, kind: directive_line(read_text(file), form, kind),
        )
    return plan, source


def options_of(target: Node) -> Options:
    build, obj = _run().object_of(target)
    return obj.compiler(build.compiler(obj)[0])[1]


def for_command(target: Node, env: Env) -> tuple[Env, list[str]]:
    """The environment in which its compiler finds the right modules, and the flags for them."""
    build, obj = _run().object_of(target)
    routing.warn(obj.source, obj.route, asked_target(obj.settings))
    flags = fortran_planning.module_flags(build, obj, str(env.get("FORTRANMODDIRPREFIX", "")))
    return spawn.intercepted(
        env, lambda words, _, run: fortran_planning.run(build, obj, words, run)
    ), flags
