"""`scons macros=FILE`: the predefined macros of each pass, under the file's own command."""

import os
import shlex
import sys

from scons_accel.errors import AccelError
from scons_accel.plan import cuda_host, toolchains
from scons_accel.source.flags import without_outputs
from scons_accel.source.suffixes import language_of
from scons_accel.system.shellwords import expanded_words
from scons_accel.tool import compile, internals, settings, spawn
from scons_accel.tool.commands import tasks
from scons_accel.tool.planned_env import planned_env
from scons_accel.tool.session import session
from scons_accel.tool.types import Env, Node
from scons_accel.toolchain import macros

_UNUSED = ".unused.o"
"""Ends the name of the object that is declared, and not built, for a file that no target uses."""


def declare(env: Env, files: list[Node]) -> list[Node]:
    for file in files:
        if os.path.isdir(file.abspath):  # As a source of the task, all in it would be built.
            raise _not_a_source(file)

    def work() -> int:
        for file in files:
            for target in _objects_of(file.disambiguate(), env):
                sys.stdout.write(_report(target))
        return 0

    return tasks.task(env, "macros", files, work)


def _objects_of(file: Node, env: Env) -> list[Node]:
    """Those that the SConstruct makes from it; else one that the first environment would."""
    objects = [
        node
        for node in internals.all_files(env)
        if node.has_builder()
        and len(node.sources) == 1
        and isinstance(node.builder.action, compile.CompileAction)
        if file in (node, node.sources[0], node.sources[0].srcnode())
    ]
    if objects:
        return objects
    if file.get_suffix() not in env["BUILDERS"]["StaticObject"].src_suffixes(env):
        raise _not_a_source(file)
    return list(env.StaticObject(file.abspath + _UNUSED, file))


def _not_a_source(file: Node) -> AccelError:
    return AccelError(
        f"macros= takes a source file, and {file} is not one.",
        "Type, for example: scons macros=kernel.cu",
    )


def _report(target: Node) -> str:
    source, env = target.sources[0], target.get_build_env()
    if language_of(source.name) == "opencl":
        raise AccelError(
            f"{source} is compiled by the OpenCL driver when the program runs, so the build does"
            " not know its macros.",
            "Name a C, C++, Fortran or CUDA file: scons macros=kernel.cu",
        )
    target.scan()
    compile.plan_of(target, source, env)
    session.settle_route(target)
    read, suffix = settings.read_settings(env), source.get_suffix()
    environ, (plan, _) = toolchains.command_environ(read), compile.plan_of(target, source, env)
    command = _command(target, planned_env(plan, source, env))
    if plan.language == "cuda":
        host, template = cuda_host.cxx_of_cuda(read), settings.cxx_flags(settings.prefix_of(target))
        flags = without_outputs(settings.words(env, template, [target], [source]))
        stock, suffix = [host.path, *host.flags, *flags], ".cpp"
        passes = (macros.of_clang if toolchains.cuda_clang(read) else macros.of_nvcc)(
            command, environ
        )
    else:
        stock = _command(target, env)
        passes = {macros.HOST: macros.of_command(command, suffix, environ)}
    use = ", which no target uses" if target.name.endswith(_UNUSED) else f" as {target}"
    title, plain = f"{source.srcnode()}{use}", macros.of_command(stock, suffix, environ)
    return macros.report(title, shlex.join(command), passes, stock[0], plain)


def _command(target: Node, env: Env) -> list[str]:
    """What SCons's own action would run, less the words that name the source and the target."""
    lines: list[str] = []

    def note(words: list[str], *_: object) -> int:
        lines.append(" ".join(words))
        return 1

    target.builder.action.inner([target], target.sources, spawn.intercepted(env, note), show=False)
    if not lines:
        raise AccelError(f"{target} is not made by a command, so its macros cannot be told.")
    source = target.sources[0]
    names = {str(node) for node in (source, source.srcnode(), source.rfile())}
    words = expanded_words(lines[0], lambda: settings.shell(env).environ)
    return without_outputs(word for word in words if word not in names)
