"""Converting a Makefile: asking GNU make which commands it would run, in a copy of the project."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from scons_accel.convert import drivers, make_output, recipes
from scons_accel.convert.graph import Graph
from scons_accel.convert.make_output import Rule
from scons_accel.convert.model import Project
from scons_accel.convert.scratch import Scratch
from scons_accel.convert.shell_calls import ShellCalls
from scons_accel.errors import AccelError
from scons_accel.system.files import read_text
from scons_accel.system.process import ask

_NAMES = ("GNUmakefile", "makefile", "Makefile")
_INHERITED = ("MAKEFLAGS", "GNUMAKEFLAGS", "MFLAGS", "MAKELEVEL", "GIT_DIR", "GIT_WORK_TREE")
_DEEPEST = 8
_MOST_PASSES = 5
# Compilers read these from their environment, to which a makefile may export them.
_READ_BY_COMPILERS = re.compile(
    r"CPATH|C(PLUS)?_INCLUDE_PATH|LIBRARY_PATH|LD_RUN_PATH|NVCC_(CCBIN|(PRE|AP)PEND_FLAGS)"
    r"|(OMPI|MPICH)_(CC|CXX|FC)"
)
_NO_SEPARATOR = re.compile(r"(.+):(\d+): \*\*\* missing separator")
_SPACES = (" ", "\N{NO-BREAK SPACE}", os.fsdecode(b"\xa0"))
WITHOUT_MAKE = "To work from the sources alone: scons-accel init --no-make"


def find(top: Path, named: str | None) -> str | None:
    """The Makefile to read. One that CMake wrote would run CMake again, and does not count."""
    if named and not os.path.isfile(named):
        raise AccelError(f"{named} is not a file.", "Name a Makefile: scons-accel init -f FILE")
    name = named or next((name for name in _NAMES if (top / name).is_file()), None)
    if not name or not read_text(name).startswith("# CMAKE generated file"):
        return name and os.path.relpath(name)
    if named or not (top / "CMakeLists.txt").is_file():
        raise AccelError(
            f"CMake wrote {name}.", "Run scons-accel init in the folder of CMakeLists.txt."
        )
    return None


def program(for_file: str) -> str:
    found = shutil.which("gmake") or shutil.which("make")
    if not found or not re.match(r"GNU Make (?![0-3]\.)", ask([found, "--version"]).out):
        raise AccelError(
            f"Reading {for_file} takes GNU make 4.0 or later, and PATH has"
            f" {found or 'no make'}. Without root: conda install -c conda-forge make",
            WITHOUT_MAKE,
        )
    return found


def environment() -> dict[str, str]:
    """The user's, with nvcc on PATH wherever a build would find it."""
    environ = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    if toolkit := drivers.toolkit():
        path = environ.get("PATH", os.defpath)
        environ["PATH"] = os.pathsep.join([path, os.path.dirname(toolkit.nvcc)])
    return environ


def read(top: Path, makefile: str, words: list[str]) -> Project:
    make_program = program(makefile)
    with tempfile.TemporaryDirectory(prefix="scons-accel-init-") as folder:
        make = _Make(make_program, Path(folder), top, makefile)
        for _ in range(_MOST_PASSES):
            graph = Graph(Project(str(top), makefile, old_build="make"))
            for rule in make.rules(words):
                graph.add(rule)
            if not make.errors or not make.pretend(graph.products):
                break
        project = graph.finish()
        project.notes += make.notes()
    if not project.targets:
        _check_tabs(makefile)
        raise AccelError(
            f"`{shlex.join(['make', *words])}` would compile nothing that init knows.",
            *(f"  {note}" for note in dict.fromkeys(project.notes)),
            "Add what you type after make: scons-accel init GOAL NAME=VALUE",
            WITHOUT_MAKE,
        )
    return project


def _check_tabs(makefile: str, line_number: int = 0) -> None:
    """Raise if that line, or else a makefile that has no tab, is indented with spaces."""
    lines = read_text(makefile).split("\n")
    indented = [n for n, line in enumerate(lines, 1) if line.startswith(_SPACES) and line.strip()]
    if not line_number and indented and not any(line.startswith("\t") for line in lines):
        line_number = indented[0]
    if line_number in indented:
        raise AccelError(
            f"{makefile}:{line_number} starts with spaces, and make needs a tab before each line of"
            " a recipe. Tabs become spaces when a Makefile is copied from a web page.",
            "If only the recipes are indented, this mends it:"
            f" LC_ALL=C sed -i.orig -E 's/^[ \\xC2\\xA0]+/\\t/' {shlex.quote(makefile)}",
        )


class _Make:
    def __init__(self, program: str, folder: Path, top: Path, makefile: str) -> None:
        self._program, self._makefile, self._top = program, makefile, top
        self._scratch = Scratch(folder / "copy", top, Path(os.path.normpath(top / makefile)))
        self._calls = ShellCalls(folder / "calls")
        self._environ = {
            name: value if name == "HOME" or name.endswith("PATH") else self._scratch.inwards(value)
            for name, value in environment().items()
        }
        path = self._environ.get("PATH", os.defpath)
        self._environ["PATH"] = os.pathsep.join([path, self._calls.stand_ins])
        self._runs: list[make_output.DryRun] = []
        self.errors: list[str] = []

    def rules(self, words: list[str]) -> list[Rule]:
        self.errors, self._runs = [], []
        self._calls.forget()
        arguments = ["-f", self._makefile, *map(self._scratch.inwards, words)]
        return list(self._run(arguments, str(self._top), 0))

    def pretend(self, paths: list[str]) -> bool:
        """Make empty files in the copy, for rules that need what another make would have built."""
        places = [self._scratch.place(self._top / path) for path in paths]
        new = [
            p for p in places if not p.exists() and p.resolve().is_relative_to(self._scratch.root)
        ]
        for place in new:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.touch()
        return bool(new)

    def _run(self, arguments: list[str], folder: str, depth: int) -> Iterator[Rule]:
        inside = str(self._scratch.place(folder))
        reply = ask(
            [self._program, *make_output.OPTIONS, self._calls.make_argument, *arguments],
            {**self._environ, "PWD": inside},
            cwd=inside,
            timeout=300,
        )
        if reply.status:
            said = self._scratch.outwards(reply.err).splitlines()
            self.errors += [line for line in said if re.search(r"\*\*\*|No such file", line)]
            self.errors = self.errors or [reply.complaint]
        for match in filter(None, map(_NO_SEPARATOR.match, self.errors)):
            if os.path.isfile(makefile := os.path.relpath(os.path.join(folder, match[1]))):
                _check_tabs(makefile, int(match[2]))
        run = make_output.read(self._scratch.outwards(reply.out), folder, str(self._top))
        self._runs.append(run)
        for rule in run.rules:
            yield from self._with_inner_makes(rule, depth)

    def _with_inner_makes(self, rule: Rule, depth: int) -> Iterator[Rule]:
        """make -n has followed each $(MAKE), but not a plain `make`."""
        part = replace(rule, commands=[])
        for command in (c for line in rule.lines for c in recipes.commands(line, rule.folder)):
            if command.words[:1] == [self._program]:
                part.is_phony = True  # Whatever the rule makes, the inner make does it.
            elif (
                command.words[:1] in (["make"], ["gmake"])
                and depth < _DEEPEST
                and not (command.unknown or command.condition)
                and self._scratch.place(command.folder).is_dir()
                and not any(re.match(r"(-C|--directory=)?/", word) for word in command.words[1:])
            ):
                yield replace(part, is_phony=True)
                words = [self._scratch.inwards(word) for word in command.words[1:]]
                yield from self._run(words, command.folder, depth + 1)
                part = replace(rule, commands=[], is_phony=True)
            else:
                part.commands.append(command)
        yield part

    def notes(self) -> Iterator[str]:
        yield from (f"make said: {error}" for error in self.errors)
        lines = {line for run in self._runs for rule in run.rules for line in rule.lines}
        yield from self._calls.notes(lines, self._scratch)
        for name, value in sorted({each for run in self._runs for each in run.variables.items()}):
            if _READ_BY_COMPILERS.fullmatch(name):
                yield f"The Makefile sets {name}. If it exports it, set env['ENV']['{name}'] too."
            elif name == "SHELL" and value.strip().endswith("csh"):
                yield (
                    f"SHELL is {value}, under which init cannot run $(shell) or $(MAKE). If they"
                    " suit sh too: scons-accel init SHELL=/bin/sh"
                )
        goals = [g for g in self._runs[0].goals if re.fullmatch(r"[A-Za-z][\w.+-]*", g)]
        if goals := [g for g in goals if "clean" not in g and not g.endswith((".o", ".d"))]:
            yield (
                f"Goals that were not read: {', '.join(goals)}."
                f" To see one: scons-accel init --print {goals[0]}"
            )
