"""Kernels that a program loads at run time: the files that its strings name.

A program looks for such a file in the working folder or beside itself. So each is put beside the
program, under the name that the code has for it.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from scons_accel.convert.bare.files import Files, shared_folders
from scons_accel.convert.bare.units import Unit
from scons_accel.source.suffixes import language_of

BUILDERS = {".ptx": "Ptx", ".cubin": "Cubin", ".fatbin": "Fatbin"}
_FILE_NAME = re.compile(r"(?:[\w.+ -]*/)*\w[\w.+-]*\.(?:ptx|cubin|fatbin|cu|cl)")
# What may follow a source's name in that of its image: add64.ptx, add.sm_90.cubin, add.cu.ptx
_ENDING = r"(?:\.cu)?(?:[._-]?(?:sm|compute)?_?\d+[af]?)?"
_NVRTC_HEADER = re.compile(r"(?:.*/)?(?:nvrtc\.h|jitify\d*\.hpp)")


class Load(NamedTuple):
    name: str
    """As the code has it."""
    source: str | None
    """None if the tree has nothing that it could be."""
    builder: str | None = None
    """None if the source itself is read."""

    @property
    def path(self) -> str:
        """The name as a relative path. Code may put a folder before it: `folder + "/k.ptx"`."""
        path = os.path.normpath(self.name)
        return os.path.basename(path) if path.startswith(("/", "../")) else path


def loads(files: Files, units: Mapping[str, Unit]) -> dict[str, list[Load]]:
    """Those of each source."""
    uses_nvrtc = any(_NVRTC_HEADER.fullmatch(h) for unit in units.values() for h in unit.headers)
    return {path: list(_loads(path, files, units, uses_nvrtc=uses_nvrtc)) for path in units}


def _loads(
    host: str, files: Files, units: Mapping[str, Unit], *, uses_nvrtc: bool
) -> Iterator[Load]:
    strings = dict.fromkeys(units[host].symbols.strings)
    named = [Load(name, None) for name in strings if _FILE_NAME.fullmatch(name)]
    for_nvrtc = []
    for load in named:
        if load.name.endswith((".cu", ".cl") if uses_nvrtc else ".cl"):
            # A name that is no file is only a label, for a source that is in a string.
            source = _existing(load, host, files)
            if source and not (source in units and units[source].symbols.has_main):
                for_nvrtc.append(source)
                yield load._replace(source=source)
    for load in named:
        if builder := BUILDERS.get(os.path.splitext(load.name)[1]):
            source = _source_of_image(load.name, host, units)
            if not source:
                yield load._replace(source=_existing(load, host, files))
            elif source not in for_nvrtc:  # Otherwise the program writes the image itself.
                yield Load(load.name, source, builder)


def _existing(load: Load, host: str, files: Files) -> str | None:
    return files.nearest(load.path, host) or files.nearest(os.path.basename(load.path), host)


def _source_of_image(name: str, host: str, units: Mapping[str, Unit]) -> str | None:
    """The .cu file with the image's name, or else the only one with a kernel that `host` names."""
    stem = Path(name).stem
    cuda = [path for path in units if language_of(path) == "cuda"]
    alike = [path for path in cuda if re.fullmatch(re.escape(Path(path).stem) + _ENDING, stem)]
    if alike:
        return max(alike, key=lambda path: (shared_folders(path, host), len(Path(path).stem)))
    strings = set(units[host].symbols.strings)
    named = [path for path in cuda if path != host and strings & units[path].symbols.kernels]
    return named[0] if len(named) == 1 else None


def headers(load: Load, files: Files) -> Iterator[Load]:
    """The project's headers of a source that is read at run time, each where it is looked for."""
    pending, seen = [load], {load.path}
    for each in pending:
        for name, source in files.includes.get(each.source or "", {}).items():
            path = os.path.normpath(os.path.join(os.path.dirname(each.path), name))
            if path not in seen and not path.startswith("../"):
                seen.add(path)
                pending.append(Load(path, source))
                yield pending[-1]
