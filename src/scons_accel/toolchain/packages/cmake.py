"""Asking CMake for a package: it configures probe.cmake, and tells the flags through its file API.

An answer is kept while nothing has changed in the files that CMake read, the libraries that it
named, the folders in which a config could appear, the variables that steer the search, and those
that the files mention.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from scons_accel import lazy
from scons_accel.errors import AccelError
from scons_accel.system.cache import remembered
from scons_accel.system.digests import digest
from scons_accel.system.files import listing, read_text
from scons_accel.system.process import ask
from scons_accel.system.programs import which
from scons_accel.toolchain.host import folders_in
from scons_accel.toolchain.packages.package import Package, Query, joined

_PROBE = Path(__file__).with_name("probe.cmake")
_STEERS_SEARCH = re.compile(r"PATH|CMAKE_\w+_PATH|PKG_CONFIG\w*|\w+_(ROOT|DIR|HOME)")
# $ENV{MKLROOT}  |  HINTS ENV TBBROOT
_READS_VARIABLE = re.compile(r"\bENV(?:\{|\s+)(\w+)")
_OF_THE_SESSION = ("XDG_", "SLURM_")
# These would put the shell's own flags or choices into the answer.
_LEFT_OUT = re.compile(r"(C|CXX|LD)FLAGS|CMAKE_(?!\w+_PATH$)\w+")
_INSIDE_PREFIX = ("", "lib", "lib64", "share", f"lib/{os.uname().machine}-linux-gnu")


def find(query: Query, definitions: Mapping[str, str]) -> Package:
    """`definitions` are CMake's -D. The error says in one line why there is no package."""
    if not (program := which("cmake", query.environ)):
        raise AccelError("it is not on PATH")
    definitions = {
        **definitions,
        "ACCEL_NAME": query.name,
        "ACCEL_COMPONENTS": ";".join(query.components),
        "CMAKE_PREFIX_PATH": ";".join(query.prefixes),
    }
    argv = [program, *(f"-D{name}={value}" for name, value in definitions.items())]
    variables = {
        name: value
        for name, value in query.environ.items()
        if _STEERS_SEARCH.fullmatch(name) and not name.startswith(_OF_THE_SESSION)
    }
    key = ["cmake package", argv, variables]
    while True:  # Only an answer tells which other variables matter. If they differ, ask again.
        answer, names, values = remembered(key, lambda: _ask(argv, query))
        if values == (current := _values(names, query)):
            break
        key.append(current)
    if isinstance(answer, str):
        raise AccelError(answer)
    return Package(query.name, *answer)


def _values(names: Sequence[str], query: Query) -> str:
    return digest([query.environ.get(name) for name in names if not _LEFT_OUT.fullmatch(name)])


def _ask(argv: Sequence[str], query: Query) -> tuple[Any, list[str]]:
    """A run of CMake that fails is an error, and so is not kept."""
    environ = {name: v for name, v in query.environ.items() if not _LEFT_OUT.fullmatch(name)}
    with lazy.tempfile.TemporaryDirectory(prefix="scons-accel-cmake-") as scratch:
        shutil.copyfile(_PROBE, Path(scratch, "CMakeLists.txt"))
        build = Path(scratch, "build")
        (requests := build / ".cmake/api/v1/query").mkdir(parents=True)
        for kind in ("codemodel-v2", "cmakeFiles-v1"):
            (requests / kind).touch()
        reply = ask([*argv, "-S", scratch, "-B", str(build)], environ, timeout=300)
        if reply.status:
            error = reply.err[max(reply.err.find("CMake Error"), 0) :].partition("Call Stack")[0]
            raise AccelError(" ".join(error.split())[:600] or reply.complaint)
        told = {path.name[6:]: read_text(path) for path in build.glob("accel-*")}
        inputs = [each["path"] for each in _reply(build, "cmakeFiles")["inputs"]]
        read = [path for path in inputs if os.path.isabs(path) and not path.startswith(scratch)]
        files = [argv[0], str(_PROBE), *read, *map(os.path.dirname, read)]
        files += _places(query, told["prefixes"].splitlines())
        names = sorted({name for path in read for name in _READS_VARIABLE.findall(read_text(path))})
        mentioned = names, _values(names, query)
        if "fault" in told:
            return [" ".join(told["fault"].split()), *mentioned], files
        flags, words = _flags(_reply(build, "target-probe"))
    files += [word for word in words if os.path.isabs(word)]
    return [[told["version"], told["config"], flags, words], *mentioned], files


def _reply(build: Path, kind: str) -> Any:
    return json.loads(next(build.glob(f".cmake/api/v1/reply/{kind}-*.json")).read_bytes())


def _flags(target: Any) -> tuple[list[str], list[str]]:
    def words(fragments: Iterable[Any]) -> list[str]:
        return [word for each in fragments for word in shlex.split(each["fragment"])]

    group = target["compileGroups"][0]
    flags = [f"-I{each['path']}" for each in group.get("includes", ())]
    flags += [f"-D{each['define']}" for each in group.get("defines", ())]
    flags += joined(words(group.get("compileCommandFragments", ())))
    return flags, words(target["link"].get("commandFragments", ()))


def _places(query: Query, system_prefixes: Sequence[str]) -> Iterator[str]:
    """The folders of find_package's search. A folder's time changes when it gets an entry."""
    names = (f"{query.name}_ROOT", f"{query.name.upper()}_ROOT", f"{query.name}_DIR")
    on_path = [re.sub(r"/s?bin/?$", "", folder) for folder in folders_in(query.environ, "PATH")]
    prefixes = [*query.prefixes, *folders_in(query.environ, *names), *on_path, *system_prefixes]

    def usual(prefix: str) -> list[str]:
        return [os.path.join(prefix, a, b) for a in _INSIDE_PREFIX for b in ("", "cmake")]

    def named_in(folders: Iterable[str]) -> list[str]:
        start = query.name.lower()
        return [f + "/" + n for f in folders for n in listing(f) if n.lower().startswith(start)]

    for prefix in dict.fromkeys(filter(None, prefixes)):
        folders = usual(prefix)
        inner = [
            folder for each in filter(os.path.isdir, named_in(folders)) for folder in usual(each)
        ]
        yield from (*folders, *inner, *named_in(inner))
