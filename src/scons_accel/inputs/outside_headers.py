"""Scanning the headers that SCons does not: those behind -isystem, CPATH and the like.

Every `#include` is followed into every folder that has the name, whatever the conditionals say,
so the scan reaches at least what a compiler does. Where it cannot follow, it says so.

What a name leads to is kept in the cache, with a stamp of each file that was read and of each path
where none was. A later build compares those stamps once, and opens no header.
"""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from scons_accel import __version__
from scons_accel.source import c_source
from scons_accel.source.directives import KINDS
from scons_accel.system.cache import keep, recall
from scons_accel.system.digests import digest, stamp
from scons_accel.system.files import read_text
from scons_accel.system.memo import shared
from scons_accel.system.walk import reached


class Reach(NamedTuple):
    """What an included name leads to."""

    suspects: Mapping[str, str]
    """For each kind of directive, the first file that seems to have one."""
    has_computed_include: bool
    unfound: Sequence[str]
    """The names that these headers include, and that none of the folders has."""


class _Header(NamedTuple):
    facts: c_source.Facts
    included: list[str]
    unfound: list[str]


class OutsideHeaders:
    """Those of one list of folders."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = folders
        self._key = [__version__, "outside headers", list(KINDS), os.getcwd(), folders]
        self._lock = threading.Lock()
        self._headers: dict[str, _Header] = {}
        self._paths: dict[str, list[str]] = {}
        reaches, paths, stamps = recall(self._key) or ({}, [], "")
        self._reaches = {name: Reach(*reach) for name, reach in reaches.items()}
        self._stamps = {path: stamp(path) for path in paths}
        self._is_saved = self._is_checked = True
        if digest(list(self._stamps.values())) != stamps:
            self._forget()

    def reaches(self, names: Iterable[str]) -> dict[str, Reach]:
        with self._lock:
            if not self._is_checked and any(stamp(p) != was for p, was in self._stamps.items()):
                self._forget()
            self._is_checked = True
            return {name: self._reaches.get(name) or self._scan(name) for name in names}

    def check_again(self) -> None:
        """A command has run that may have written headers."""
        with self._lock:
            self._is_checked = False

    def save(self) -> None:
        if not self._is_saved:
            stamps = digest(list(self._stamps.values()))
            keep(self._key, [self._reaches, list(self._stamps), stamps])
            self._is_saved = True

    def _forget(self) -> None:
        self._reaches, self._stamps, self._headers, self._paths = {}, {}, {}, {}

    def _scan(self, name: str) -> Reach:
        files = reached(self._find(name), lambda file: self._header(file).included)
        headers = {file: self._header(file) for file in reversed(files)}
        self._is_saved = False
        reach = self._reaches[name] = Reach(
            {kind: file for file, header in headers.items() for kind in header.facts.directives},
            any(header.facts.computed for header in headers.values()),
            sorted({name for header in headers.values() for name in header.unfound}),
        )
        return reach

    def _header(self, file: str) -> _Header:
        if file not in self._headers:
            facts = c_source.read_facts(_text(file))
            header = _Header(facts, [], [])
            for bracket, name in facts.includes:
                beside = self._in_folder(os.path.dirname(file), name) if bracket == '"' else ()
                paths = [*beside, *self._find(name)]
                header.included.extend(paths)
                if not paths:
                    header.unfound.append(name)
            self._headers[file] = header
        return self._headers[file]

    def _find(self, name: str) -> list[str]:
        if name not in self._paths:
            self._paths[name] = [p for each in self._folders for p in self._in_folder(each, name)]
        return self._paths[name]

    def _in_folder(self, folder: str, name: str) -> Iterator[str]:
        """A missing subfolder stands for all the names in it."""
        subfolder = os.path.join(folder, name.partition("/")[0])
        is_possible = os.path.isabs(name) or os.path.exists(subfolder)
        path = os.path.join(folder, name) if is_possible else subfolder
        if os.path.isdir(path):
            return
        if {".", ".."} & set(name.split("/")):  # Else headers that include each other never end.
            path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        if path not in self._stamps:
            self._stamps[path] = stamp(path)
        if self._stamps[path]:
            yield path


def hints(file: str) -> frozenset[str]:
    """The kinds of directive that a file seems to have, or whose macro it names."""
    return _hints(file, stamp(file))


@shared(most=None)
def _hints(file: str, _stamp: object) -> frozenset[str]:
    text = c_source.join_lines(_text(file))
    named = {n for n, kind in KINDS.items() if not kind.is_also_for_host and kind.macro in text}
    return c_source.read_facts(text).directives | named


def _text(file: str) -> str:
    try:
        return read_text(file)
    except OSError:
        return ""
