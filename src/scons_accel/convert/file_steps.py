"""The steps of a build that run no compiler: copies, and commands that generate files.

SCons deletes a target before it builds it, and on `scons -c`. So a file that is there already, and
may be a source that someone has edited, is never made a target.
"""

import os
import re
import shlex
from collections.abc import Callable, Collection
from pathlib import Path

from scons_accel.convert.make_output import Rule
from scons_accel.convert.model import Copy, Generator, Project
from scons_accel.convert.paths import Paths
from scons_accel.convert.recipes import Command
from scons_accel.source.suffixes import HEADERS, language_of
from scons_accel.system.files import listing

_PLAIN_COPY = re.compile(r"-[afprRuv]+")


class FileSteps:
    def __init__(self, project: Project, built: Collection[str]) -> None:
        """`built` are the programs and libraries so far."""
        self._project, self._built = project, built
        self.folders: set[str] = set()
        """Those that the build makes."""

    def is_folder(self, path: str) -> bool:
        return path in self.folders or Path(self._project.top, path).is_dir()

    def copy(self, command: Command, expand: Callable[[list[str]], list[str]]) -> bool:
        """Carry a `cp` over, if it is safe to."""
        options = [word for word in command.words[1:] if word.startswith("-")]
        words = [word for word in command.words[1:] if word not in options]
        if len(words) < 2 or command.unknown or not all(map(_PLAIN_COPY.fullmatch, options)):
            return False
        *sources, to = expand(words)
        is_into = len(sources) > 1 or words[-1].endswith("/") or self.is_folder(to)
        copies = []
        for source in sources:
            has_name = is_into and not words[0].endswith("/.")
            target = os.path.normpath(
                os.path.join(to, os.path.basename(source) if has_name else "")
            )
            folder = Path(self._project.top, source)
            if folder.is_dir() and all(path.is_file() for path in folder.iterdir()):
                copies += [
                    Copy(os.path.normpath(f"{target}/{n}"), os.path.normpath(f"{source}/{n}"))
                    for n in listing(str(folder))
                ]
            elif source != target:
                copies.append(Copy(target, source))
        if not all(c.source in self._built or self._is_new(c.target) for c in copies):
            return False
        if any(os.path.isabs(copy.target) for copy in copies):
            return False
        new = {copy.target for copy in copies}
        self._project.copies = [c for c in self._project.copies if c.target not in new] + copies
        return True

    def generator(self, rule: Rule, work: list[Command]) -> bool:
        """Carry a rule over whole, if it writes its target. `work` has no compile."""
        path = Paths(self._project.top, rule.folder)
        target = path(rule.target)
        sources = [p for p in map(path, rule.prerequisites) if not self.is_folder(p)]
        is_source = bool(language_of(target)) or target.endswith(HEADERS)
        if rule.is_phony or os.path.isabs(target) or not self._is_new(target):
            return False
        start = "" if rule.folder == path.top else f"cd {shlex.quote(path(rule.folder))} && "
        lines = [line if line.startswith("cd /") else start + line for line in rule.lines]
        for known in self._project.generators:
            # One command with several outputs, or a rule that only touches one of them.
            if known.lines == lines or (not work and is_source and set(sources) & {*known.targets}):
                known.targets += [target] if target not in known.targets else []
                return True
        named = {
            Paths(path.top, command.folder)(word.rpartition("=")[2])
            for command in work
            for word in [*command.words[1:], *command.outputs]
        }
        if work and (is_source or target in named) and all(map(_survives_scons, lines)):
            self._project.generators.append(Generator([target], sources, lines))
            return True
        return False

    def _is_new(self, path: str) -> bool:
        is_in_build = self._project.build_folder in Path(path).parts[:1]
        return is_in_build or not os.path.lexists(os.path.join(self._project.top, path))


def _survives_scons(line: str) -> bool:
    """SCons splits a command at its blanks and line ends, also inside quotes."""
    try:
        return "\n" not in line and shlex.split(line) == shlex.split(" ".join(line.split()))
    except ValueError:
        return False
