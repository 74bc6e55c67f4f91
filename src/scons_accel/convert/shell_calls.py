"""Watching what a makefile runs while make reads it, since make hides a `$(shell)` that fails."""

import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from scons_accel.convert import drivers
from scons_accel.convert.scratch import Scratch
from scons_accel.system.files import read_text

# make runs `$(SHELL) $(.SHELLFLAGS) COMMAND`, so a script in .SHELLFLAGS gets the command as $1.
_WATCHER = """\
(eval "set --; $1")
set -- "$?" "$1"
printf '%s\\0' "$1" "$2" >>{log}
exit "$1"
"""
_VARYING = re.compile(r"\s*(git|svn|hg|date|hostname)\b")


class ShellCalls:
    def __init__(self, folder: Path) -> None:
        self._log, self._asked = folder / "log", folder / "asked"
        self.make_argument = f".SHELLFLAGS={folder / 'watch'}"
        self.stand_ins = str(folder / "bin")
        """Compilers that do nothing, for `$(shell which nvcc)` and the rules of .d files."""
        Path(self.stand_ins).mkdir(parents=True)
        (folder / "watch").write_text(_WATCHER.format(log=shlex.quote(str(self._log))))
        for name in drivers.STAND_INS:
            script = Path(self.stand_ins, name)
            script.write_text(f"#!/bin/sh\necho {name} >>{shlex.quote(str(self._asked))}")
            script.chmod(0o700)

    def forget(self) -> None:
        self._log.write_text("")
        self._asked.write_text("")

    def notes(self, recipes: Collection[str], scratch: Scratch) -> Iterator[str]:
        """`recipes` are lines that make printed. It has run some of them too."""
        fields = scratch.outwards(read_text(self._log)).split("\0")[:-1]
        for status, command in zip(fields[::2], fields[1::2], strict=True):
            if command.replace("\\\n", "") in recipes:
                continue
            call = f"$(shell {' '.join(command.split())})"
            if status != "0":
                yield f"{call} failed with status {status} in init's copy. Check what it sets."
            elif large := scratch.emptied.intersection(re.findall(r"[\w.+-]+", command)):
                yield f"{call} saw {min(large)} as an empty file. Check what it sets."
            elif _VARYING.match(command):
                yield f"{call} ran once: where the flags use it, they have today's value."
        if names := ", ".join(sorted(set(read_text(self._asked).split()))):
            yield f"The Makefile ran {names}, which is not installed, and got an empty answer."
