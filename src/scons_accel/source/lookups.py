"""The paths at which a compile may have looked for a header.

Compilers list the files that they read, but not those that they looked for in vain. A file that
appears at such a path can hide a header, or change what `__has_include` says. So every name is
paired with every folder. The names come from the files that were read, and from a scan of them,
which can only add more.
"""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from scons_accel.source import c_source
from scons_accel.system.digests import stamp
from scons_accel.system.files import read_text
from scons_accel.system.memo import shared


class _Scan(NamedTuple):
    names: tuple[str, ...]
    beside: tuple[str, ...]
    """Paths in the file's own folder, where a quoted name is looked for first."""
    has_macro_include: bool
    lines_with_calls: str
    embeds: bool


def looked_for(
    source: str,
    read: Collection[str],
    folders: Sequence[str],
    flags: Sequence[str],
    is_planned: Callable[[str], bool] = lambda _: False,
) -> set[str]:
    """Paths of files; and, with a slash at the end, of missing folders that stand for many.

    `is_planned` says whether the build itself will make a missing folder.
    """
    scans = {file: _scan(file, stamp(file)) for file in (source, *read)}
    names = {name for scan in scans.values() for name in scan.names}
    by_macro = [os.path.dirname(file) for file, scan in scans.items() if scan.has_macro_include]
    # The source is not searched for, unless a macro may have included it once more.
    included = [file for file in scans if file != source or by_macro]
    probed = _named_by_macros(scans, flags)
    names.update(_names_within(included, folders), probed)
    folders = [*folders, *by_macro]
    paths = {path for scan in scans.values() for path in scan.beside}
    paths.update(_pairs(map(os.path.dirname, scans), probed, is_planned))  # Any file may ask.
    for flag, value in itertools.pairwise([*flags, ""]):
        if flag.startswith(("-include", "-imacros", "--pre-include")):
            forced = (flag.partition("=")[2] or value).split(",")
            names.update(forced)
            paths.update(forced)  # These are looked for in the working folder first.
    if any(scan.embeds for scan in scans.values()):
        own = (file for file in scans if not file.startswith("/usr/include/"))
        strings = {name for file in own for name in c_source.quoted_names(read_text(file))}
        paths.update(filter(os.path.isfile, _pairs(["", *folders], strings, is_planned)))
    return paths | set(_pairs(folders, names, is_planned))


def _pairs(
    folders: Iterable[str], names: Iterable[str], is_planned: Callable[[str], bool]
) -> Iterable[str]:
    by_subfolder: defaultdict[str, list[str]] = defaultdict(list)
    for name in names:
        by_subfolder[name[: name.find("/") + 1]].append(name)
    for folder in dict.fromkeys(os.path.join(folder, "") for folder in folders):
        for subfolder, inside in by_subfolder.items():
            if subfolder == "/":
                yield from inside
            elif not subfolder or os.path.isdir(path := folder + subfolder) or is_planned(path):
                yield from (folder + name for name in inside)
            else:
                yield path


def _names_within(files: Iterable[str], folders: Iterable[str]) -> set[str]:
    """The names by which these files can be included. GCC resolves links in a system header's."""
    spellings = {
        os.path.join(f, "") for folder in folders for f in (folder, os.path.realpath(folder))
    }
    names = {
        file[len(folder) :] for folder in spellings for file in files if file.startswith(folder)
    }
    return names | {file for file in files if not os.path.isabs(file)}


def _named_by_macros(scans: dict[str, _Scan], flags: Sequence[str]) -> set[str]:
    """What `__has_include` may ask for by way of macros."""
    definitions = c_source.definitions_in_flags(flags)
    names = {include.name for include in c_source.probed_names(definitions)}
    lines = [scan.lines_with_calls for scan in scans.values()]
    calls, wrappers = c_source.computed_probes([definitions, *lines])
    if calls:
        macros = c_source.macro_table([definitions, *map(read_text, scans)]) | wrappers
        names.update(i.name for call in calls for i in c_source.computed_includes(call, macros))
    return names


@shared(most=None)
def _scan(file: str, _stamp: object) -> _Scan:
    text = c_source.join_lines(read_text(file))
    includes, computed = c_source.read_includes(text)
    includes += c_source.probed_names(text)
    folder = os.path.dirname(file)
    return _Scan(
        tuple(include.name for include in includes),
        tuple(os.path.join(folder, name) for bracket, name in includes if bracket == '"'),
        bool(computed),
        c_source.lines_with_calls(text),
        c_source.embeds_files(text),
    )
