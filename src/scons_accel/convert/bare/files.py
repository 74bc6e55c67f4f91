"""The files of a tree, and where each finds those that it includes."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from scons_accel.convert import drivers, sources
from scons_accel.errors import AccelError
from scons_accel.source.c_source import Include
from scons_accel.source.suffixes import C_FAMILY, HEADERS, SUFFIXES, language_of
from scons_accel.system.walk import reached
from scons_accel.toolchain.cuda import libraries

_SKIPPED = re.compile(r"\..*|build([-_.].*)?|cmake-build.*|CMakeFiles|node_modules|site-packages")
_SYSTEM = ("/usr/include", "/usr/include/*-linux-gnu", "/usr/lib/gcc/*/*/include")
_MOST_SOURCES = 2000
_ABOVE = ["../" * up + name for up in (1, 2, 3) for name in ("include", "common", "Common")]


def shared_folders(one: str, other: str) -> int:
    """How many folders the two paths start with alike."""
    return len(Path(os.path.commonpath([os.path.dirname(one), os.path.dirname(other)])).parts)


def _walk(top: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(top):
        folders[:] = sorted(
            name
            for name in folders
            if not _SKIPPED.fullmatch(name) and not os.path.exists(f"{folder}/{name}/pyvenv.cfg")
        )
        for name in sorted(names):
            path = os.path.join(folder, name)
            if not name.startswith(".") and os.path.isfile(path):
                yield os.path.relpath(path, top)


def _is_compiled(file: str) -> bool:
    return language_of(file) not in (None, "opencl")


class Files:
    """Paths are relative to the top folder. An `#include` counts in any branch of an `#if`."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self.toolkit = drivers.toolkit()
        self.notes: list[str] = []
        self.all = list(_walk(top))
        self.compilable = list(filter(_is_compiled, self.all))
        if len(self.compilable) > _MOST_SOURCES:
            raise AccelError(
                f"{top} has {len(self.compilable):,} sources, and without a build file init reads"
                f" {_MOST_SOURCES:,} at most.",
                "Run it in the folder of one program, or where the Makefile or CMakeLists.txt is.",
            )
        self.outside: list[str] = []
        """The sources that lie beside a header above the top folder, and have its name."""
        self.sources: dict[str, sources.Source] = {}
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for file in self.all:
            self._by_name[os.path.basename(file)].append(file)
        self._folders: defaultdict[str, list[str]] = defaultdict(list)
        self.includes: dict[str, dict[str, str]] = {}
        """For each source, the file that each of its `#include` names stands for."""
        reached(self.compilable, self._scan)

    def _scan(self, file: str) -> list[str]:
        self.sources[file] = sources.read(str(self.top / file))
        self.includes[file] = {
            include.name: path
            for include in self.sources[file].includes
            if (path := self._find(include, file))
        }
        partners = []
        if file.startswith("../") and file.endswith(HEADERS):
            stem = os.path.splitext(file)[0]
            named = (stem + suffix for language in C_FAMILY for suffix in SUFFIXES[language])
            partners = [path for path in named if (self.top / path).is_file()]
            self.outside += partners
        return [*self.includes[file].values(), *partners]

    def _find(self, include: Include, file: str) -> str | None:
        """The file that is meant. The folder that it must be looked for in is noted."""
        name = os.path.normpath(include.name)
        if os.path.isabs(name):
            return None
        beside = os.path.normpath(os.path.join(os.path.dirname(file), name))
        if include.bracket == '"' and os.path.isfile(self.top / beside):
            return beside
        # A program named `queue` is not the <queue> of C++.
        inside = self.nearest(name, file) if os.path.splitext(name)[1] or "/" in name else None
        if path := inside or self._above(name):
            self._folders[file].append(os.path.normpath(path.removesuffix(name)))
        return path

    def _above(self, name: str) -> str | None:
        """In a collection of projects, the common headers are in a folder above each project."""
        paths = (f"{folder}/{name}" for folder in _ABOVE if name.endswith(HEADERS))
        path = next((path for path in paths if os.path.isfile(self.top / path)), None)
        is_installed = any(glob.glob(f"{folder}/{glob.escape(name)}") for folder in _SYSTEM)
        if not path or is_installed or self.is_toolkit_header(name):
            return None
        self.notes.append(f"Headers that are not here are taken from {path.removesuffix(name)}.")
        return path

    def is_toolkit_header(self, name: str) -> bool:
        if libraries.is_toolkit_header(name):
            return True
        # A distribution's toolkit has its headers among the system's.
        header = self.toolkit and self.toolkit.header(name)
        return bool(header and not header.startswith("/usr/include/"))

    def nearest(self, name: str, file: str) -> str | None:
        """Of the files whose path ends in `name`, the one closest to `file`."""
        named = self._by_name[os.path.basename(name)]
        candidates = [other for other in named if f"/{other}".endswith(f"/{name}")]
        most = max((shared_folders(other, file) for other in candidates), default=0)
        closest = [other for other in candidates if shared_folders(other, file) == most]
        if len(closest) > 1:
            self.notes.append(f"{name} is taken to be {closest[0]}, and not {closest[1]}.")
        return closest[0] if closest else None

    def reach(self, files: Iterable[str]) -> list[str]:
        """These files, and all that they include."""
        return reached(files, lambda file: self.includes[file].values())

    def headers(self, files: Iterable[str]) -> set[str]:
        """The names that they include, themselves or through other files of the tree."""
        return {i.name for file in self.reach(files) for i in self.sources[file].includes}

    def search_path(self, source: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(f for file in self.reach([source]) for f in self._folders[file]))
