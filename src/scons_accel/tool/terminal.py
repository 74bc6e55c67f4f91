"""On a terminal, one short line for each step, and the whole command only of a step that fails."""

import shutil
import threading
from collections.abc import Callable

import SCons.Node
import SCons.Node.FS

from scons_accel.system.messages import write_output
from scons_accel.tool import archive_libs, internals, settings
from scons_accel.tool.types import Env, Node

_VERBS = {
    **dict.fromkeys(("Object", "StaticObject", "SharedObject"), "Compiling"),
    **dict.fromkeys(("Program", "SharedLibrary", "LoadableModule"), "Linking"),
    **dict.fromkeys(("Library", "StaticLibrary"), "Archiving"),
}


class Terminal:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._commands: dict[Node, list[str]] = {}
        """Of each step that is running, those that were not shown."""
        self._roots: list[Node] = []
        self._ahead: list[Node] | None = None
        """The steps that have neither been shown nor found up to date."""
        self._total = 0
        internals.before_build(self._start_counting)
        internals.around_each_job(self._run_job)

    def print_command(self, command: str, targets: list[Node], _sources: object, env: Env) -> None:
        """SCons's PRINT_CMD_LINE_FUNC."""
        target = targets[0] if targets else None
        with self._lock:
            hidden = self._commands.get(target) if target else None
            if target is None or hidden is None or "SCONF_NODE" in env:
                print(command)  # Configure has its log in place of standard output.
            elif hidden:
                hidden.append(command)
            else:
                line = _line(command, target, env)
                hidden.append("" if line == command else command)
                write_output(f"{self._count(target)} {line}\n")

    def _start_counting(self, targets: list[Node]) -> None:
        self._roots, self._ahead = list(targets), None

    def _count(self, starting: Node) -> str:
        """Such as `[3/17]`. The first step lists them all, so a no-op build pays nothing."""
        if self._ahead is None:
            self._ahead = _steps(self._roots)
            self._total = len(self._ahead)
        self._ahead = [
            node
            for node in self._ahead
            if node is not starting and node.get_state() < SCons.Node.up_to_date
        ]
        return f"[{self._total - len(self._ahead)}/{self._total}]"

    def _run_job(self, job: Callable[[], None], targets: list[Node]) -> None:
        if not _is_step(targets[0]):
            return job()
        hidden = self._commands[targets[0]] = []
        try:
            return job()
        except Exception:
            if commands := "".join(f"{command}\n" for command in hidden if command):
                write_output(f"FAILED: {targets[0]}\n{commands}")
            raise
        finally:
            del self._commands[targets[0]]


def _steps(roots: list[Node]) -> list[Node]:
    """With those of the libraries that LIBS names, which SCons finds only when it gets there."""
    steps: set[Node] = set()
    while new := set(filter(_is_step, internals.needed_nodes(roots))) - steps:
        steps |= new
        roots = [
            library
            for node in new
            if node.get_state() == SCons.Node.no_state and _verb(node, node.env) == "Linking"
            for entry in settings.lib_entries(node.env)
            if (library := archive_libs.own_library(entry, node))
        ]
    return list(steps)


def _verb(target: Node, env: Env) -> str | None:
    return _VERBS.get(target.builder.get_name(env))


def _is_step(node: Node) -> bool:
    """A target whose action also makes others stands for them all."""
    if not isinstance(node, SCons.Node.FS.File | SCons.Node.FS.Entry) or not node.has_builder():
        return False
    executor = node.get_executor()  # SCons lets go of it once the node is done.
    return not executor or executor.get_all_targets()[0] is node


def _line(command: str, target: Node, env: Env) -> str:
    """A SConstruct that sets CCCOMSTR or the like has chosen its own words."""
    if any(name.endswith("COMSTR") and env[name] for name in env.Dictionary()):
        return command
    verb = _verb(target, env)
    if verb == "Compiling":
        return f"{verb} {target.sources[0].srcnode()}"
    fits = len(command) + 12 < shutil.get_terminal_size().columns and "\n" not in command
    return command if fits and not verb else f"{verb or 'Building'} {target}"
