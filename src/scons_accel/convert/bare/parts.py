"""Which sources go into one program."""

import functools
import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from scons_accel.convert.bare.files import shared_folders
from scons_accel.convert.bare.units import Unit
from scons_accel.source.suffixes import language_of


class Clash(NamedTuple):
    """Two sources that cannot be linked together."""

    kept: str
    left_out: str
    symbol: str


def choose(
    main: str, units: Mapping[str, Unit], mains: Sequence[str], on_demand: Collection[str]
) -> tuple[list[str], list[Clash]]:
    """The sources of this program, or if `main` is empty of the library.

    A source goes with the nearest mains at or above it, and wherever its header, its module or one
    of its functions is used. One that is `on_demand` goes only where it defines what is needed.
    """
    parts = _Parts(units)
    if main:
        parts.add(main)
    homes = frozenset(map(os.path.dirname, mains))
    waiting = dict.fromkeys(path for path in units if path not in mains)
    here = (None, os.path.dirname(main))
    near = {path for path in waiting if len(mains) < 2 or _home(path, homes) in here}

    def is_wanted(path: str) -> bool:
        if parts.needs(path):
            return True
        return path not in on_demand and (path in near or parts.has_header_of(path))

    @functools.cache
    def rank(path: str) -> tuple[int, ...]:
        return path in on_demand, *_distance(path, main, units)

    while wanted := min(filter(is_wanted, waiting), key=rank, default=None):
        del waiting[wanted]
        parts.add(wanted)
    return [path for path in units if path in parts.paths], parts.clashes


@functools.cache
def _home(path: str, homes: frozenset[str]) -> str | None:
    """The nearest of these folders at or above the file."""
    folder = os.path.dirname(path)
    return folder if folder in homes else _home(folder, homes) if folder else None


@functools.cache
def _stem(path: str) -> str:
    return Path(path).stem


def _distance(path: str, main: str, units: Mapping[str, Unit]) -> tuple[int, ...]:
    """Of sources that define the same thing, the one for which this is least is taken."""

    def words(file: str) -> set[str]:
        return set(re.split(r"[-_.]", Path(file).stem.lower()))

    headers = {Path(name).stem for name in units[main].headers} if main else set()
    return (
        -shared_folders(path, main),
        Path(path).stem not in headers,
        -len(words(path) & words(main)),
        language_of(path) != "cuda",
        len(Path(path).parts),
    )


class _Parts:
    def __init__(self, units: Mapping[str, Unit]) -> None:
        self._units = units
        self.paths: set[str] = set()
        self.clashes: list[Clash] = []
        self._exporters: dict[str, str] = {}
        self._defined: set[str] = set()
        self._needed: set[str] = set()
        self._stems: set[str] = set()
        self._header_stems: set[str] = set()

    def add(self, path: str) -> None:
        unit = self._units[path]
        if twice := next((name for name in unit.symbols.exports if name in self._exporters), None):
            self.clashes.append(Clash(self._exporters[twice], path, unit.symbols.exports[twice]))
            return
        self.paths.add(path)
        self._exporters.update(dict.fromkeys(unit.symbols.exports, path))
        self._defined |= unit.symbols.defined
        self._needed = (self._needed | unit.symbols.needs) - self._defined
        self._stems.add(Path(path).stem)
        self._header_stems.update(Path(name).stem for name in unit.headers)

    def needs(self, path: str) -> bool:
        exports = self._units[path].symbols.exports
        if not self._needed.isdisjoint((*exports, *exports.values())):
            return True
        # Nothing names a submodule: it goes with the module that it extends.
        extended = [name.partition("@")[0] for name in exports if "@" in name]
        is_new = self._exporters.keys().isdisjoint(exports)
        return is_new and any(module in self._exporters for module in extended)

    def has_header_of(self, path: str) -> bool:
        stem = _stem(path)
        return stem in self._header_stems and stem not in self._stems
