"""For each object, the state in which its compile found each of its inputs.

A fact is a path with a digest of what was there. Objects share most of theirs, so there is one
table of facts, each checked at most once in a build, and an object's record is a bit mask over it.

The file is disposable: an object that has no record, or one of another version, is built again.
"""

import contextlib
import functools
import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from scons_accel.system.digests import content_digest, stamp
from scons_accel.system.files import write_atomically

_VERSION = 2
_ABSENT, _FOLDER = "", "folder"


class Fact(NamedTuple):
    path: str
    digest: str
    stamp: str = ""
    """While this stays, the file need not be read again."""


class Records:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.RLock()
        self._new: set[str] = set()
        self._load()

    def _load(self) -> None:
        self._facts: list[Fact] = []
        self._masks: dict[str, int] = {}
        self._notes: dict[str, Any] = {}
        self._index: defaultdict[str, list[int]] | None = None
        self._holding = 0
        """The facts that this build has found to hold."""
        self._loaded = stamp(str(self._file))
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            version, facts, masks, notes = json.loads(self._file.read_text())
            if version == _VERSION:
                self._facts = list(map(Fact._make, facts))
                masks = {target: int(mask, 16) for target, mask in masks.items()}
                self._masks = {t: mask for t, mask in masks.items() if not mask >> len(facts)}
                self._notes = dict(notes)

    def _numbers(self, path: str) -> list[int]:
        """Those of the facts about a path. The empty path has the unused ones."""
        if self._index is None:  # A build with nothing to do never needs it.
            self._index = defaultdict(list)
            for number, fact in enumerate(self._facts):
                self._index[fact.path].append(number)
        return self._index[path]

    def why_stale(self, target: str) -> str | None:
        with self._lock:
            if not (mask := self._masks.get(target)):
                return "there is no record of what it was compiled from"
            for number in _bits(mask & ~self._holding):
                fact = self._facts[number]
                if _surely_holds(fact):
                    continue
                now = self.observe(fact.path)
                if now.digest != fact.digest:
                    change = "is new" if fact.digest == _ABSENT else "changed"
                    return f"`{fact.path}' {'is gone' if now.digest == _ABSENT else change}"
                if os.path.isabs(fact.path) and _is_settled(fact.path):
                    self._facts[number] = now  # A toolkit that was installed again is read once.
                    self._new.add(target)
            self._holding |= mask
        return None

    def observe(self, path: str) -> Fact:
        """What is at this path now. To the preprocessor, a folder is as good as nothing."""
        if not os.path.isfile(path):
            return Fact(path, _FOLDER if path.endswith("/") and os.path.isdir(path) else _ABSENT)
        now = str(stamp(path))
        with self._lock:
            for number in self._numbers(path):
                if self._facts[number].stamp == now:
                    return self._facts[number]
        return Fact(path, content_digest([path]), now)

    def observe_all(self, paths: Iterable[str]) -> list[Fact]:
        """Most are absent, which one listing of their folder shows with far fewer system calls."""
        listed = functools.cache(_names_in)
        facts = []
        for path in paths:
            folder, _, name = path.rpartition("/")
            names = listed(folder) if folder and name.isascii() and name.strip(".") else None
            is_absent = names is not None and name.lower() not in names
            facts.append(Fact(path, _ABSENT) if is_absent else self.observe(path))
        return facts

    def built(self, path: str) -> None:
        """The build has written this file, so what was found out about it no longer holds."""
        with self._lock:
            for number in self._numbers(path):
                self._holding &= ~(1 << number)

    def facts(self, target: str) -> list[Fact]:
        with self._lock:
            return [self._facts[number] for number in _bits(self._masks.get(target, 0))]

    def set(self, target: str, facts: Iterable[Fact]) -> None:
        """With no facts, the target has no record."""
        with self._lock:
            numbers = [self._number(fact) for fact in facts]
            digits = bytearray(b"0") * (len(self._facts) + 1)
            for number in numbers:
                digits[-1 - number] = ord("1")
            self._masks[target] = int(digits, 2)
            self._new.add(target)

    def note(self, target: str) -> Any:
        return self._notes.get(target)

    def set_note(self, target: str, note: object) -> None:
        """Anything that JSON can hold. It is kept for as long as the target's record."""
        with self._lock:
            self._notes[target] = note
            self._new.add(target)

    def _number(self, fact: Fact) -> int:
        numbers = self._numbers(fact.path)
        number = next((n for n in numbers if self._facts[n].digest == fact.digest), None)
        if number is None:
            number = unused.pop() if (unused := self._numbers("")) else len(self._facts)
            numbers.append(number)
        self._facts[number : number + 1] = [fact]
        return number

    def save(self) -> None:
        """What another build of this tree has saved meanwhile is kept."""
        if not self._new:
            return
        if stamp(str(self._file)) != self._loaded:
            ours = {target: (self.facts(target), self.note(target)) for target in self._new}
            self._load()
            for target, (facts, note) in ours.items():
                self.set(target, facts)
                self.set_note(target, note)
        masks = {target: mask for target, mask in self._masks.items() if os.path.exists(target)}
        in_use = 0
        for mask in masks.values():
            in_use |= mask
        facts = [Fact("", "")] * in_use.bit_length()
        for number in _bits(in_use):
            facts[number] = self._facts[number]
        hexadecimal = {target: f"{mask:x}" for target, mask in masks.items()}
        notes = {target: note for target, note in self._notes.items() if note and target in masks}
        write_atomically(self._file, json.dumps([_VERSION, facts, hexadecimal, notes]).encode())


def _surely_holds(fact: Fact) -> bool:
    """Without reading the file."""
    if fact.digest == _ABSENT:
        return not os.access(fact.path, os.F_OK)
    return fact.stamp == str(stamp(fact.path))


def _is_settled(path: str) -> bool:
    """Its next change will give it another stamp, even where time stamps count in seconds."""
    return any(changed < time.time_ns() - 2e9 for changed in stamp(path)[-1:])


def _bits(mask: int) -> Iterator[int]:
    digits = f"{mask:b}"[::-1]
    at = -1
    while (at := digits.find("1", at + 1)) >= 0:
        yield at


def _names_in(folder: str) -> set[str] | None:
    """In lower case, since a file system may ignore case. None if they cannot be listed."""
    try:
        return {name.lower() for name in os.listdir(folder)}
    except OSError:
        return None
