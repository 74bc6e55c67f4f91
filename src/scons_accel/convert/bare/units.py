"""Each source as the compiler will see it: after GCC's preprocessor has settled its conditionals.

init must work where the project's libraries are not installed yet, so an empty file stands in for
each header that is missing. The toolkit's headers are replaced too, by their version macros alone:
the real ones are slow to read, and define away `__global__` and its like.
"""

import os
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from scons_accel.convert import sources
from scons_accel.convert.bare import symbols
from scons_accel.convert.bare.files import Files
from scons_accel.errors import AccelError
from scons_accel.source import c_source
from scons_accel.source.directives import OPENACC
from scons_accel.source.fortran import scan
from scons_accel.source.fortran.statements import Form
from scons_accel.source.preprocessed import unescaped
from scons_accel.source.suffixes import is_fixed_form, is_preprocessed, language_of
from scons_accel.system.files import read_text
from scons_accel.system.process import ask
from scons_accel.system.programs import which
from scons_accel.toolchain.cuda.toolkit import Toolkit

_LANGUAGE_FLAGS = {
    "c": ["-x", "c"],
    "c++": ["-x", "c++"],
    "cuda": ["-x", "c++", "-D__CUDACC__", "-D__NVCC__", "-include", "cuda_runtime.h"],
    "fortran": ["-x", "c", "-traditional-cpp", "-undef", "-nostdinc", "-D__GFORTRAN__=1"],
}
_LONGEST_PREPROCESSING = 600
_MOST_WORKERS = 8
_DEPTH = "d/" * 8  # Of the stand-ins' folder, so that "../config.h" has a place too.


class _Preprocessed(NamedTuple):
    text: str
    """Of the project's own files, with their `#include` lines."""
    own_lines: frozenset[int] = frozenset()
    """Those that are from the source itself."""
    missing: tuple[str, ...] = ()
    complaint: str = ""


class Unit(NamedTuple):
    symbols: symbols.Symbols
    headers: frozenset[str] = frozenset()
    """The names that it includes, itself or through other files of the project."""
    missing: tuple[str, ...] = ()
    """Those of them that are neither installed nor the toolkit's."""
    complaint: str = ""
    """The preprocessor's first error."""


def read(files: Files, paths: Sequence[str], *, openmp: bool) -> dict[str, Unit]:
    if not which("gcc", os.environ):
        raise AccelError(
            "init reads the sources with GCC's preprocessor, and there is no gcc on PATH.",
            "Install GCC or load its module (module load gcc), and run init again.",
        )
    with tempfile.TemporaryDirectory(prefix="scons-accel-init-") as scratch:
        reader = _Reader(files, Path(scratch), openmp=openmp)
        with ThreadPoolExecutor(min(_MOST_WORKERS, len(os.sched_getaffinity(0)))) as pool:
            return dict(zip(paths, pool.map(reader.read, paths), strict=True))


def _version_macros(toolkit: Toolkit) -> str:
    major, minor = map(int, toolkit.release.split("."))
    version = 1000 * major + 10 * minor
    return (
        f"#define CUDA_VERSION {version}\n#define CUDART_VERSION {version}\n#ifdef __CUDACC__\n"
        f"#define __CUDACC_VER_MAJOR__ {major}\n#define __CUDACC_VER_MINOR__ {minor}\n#endif\n"
    )


class _Reader:
    def __init__(self, files: Files, scratch: Path, *, openmp: bool) -> None:
        self._files, self._openmp = files, openmp
        self._toolkit, self._missing = scratch / "toolkit", scratch / "missing" / _DEPTH
        self._missing.mkdir(parents=True)
        probed = {name for source in files.sources.values() for name in source.probed}
        versions = _version_macros(files.toolkit) if files.toolkit else ""
        for name in sorted({"cuda_runtime.h", *files.headers(files.sources)}, reverse=True):
            is_toolkits = files.is_toolkit_header(name)
            path = Path(os.path.normpath((self._toolkit if is_toolkits else self._missing) / name))
            is_wanted = name not in probed or (files.toolkit and files.toolkit.header(name))
            if is_wanted and path.is_relative_to(scratch) and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(versions if is_toolkits else "")

    def read(self, path: str) -> Unit:
        language = language_of(path)
        if language == "fortran":
            return self._read_fortran(path)
        if language not in _LANGUAGE_FLAGS:
            return Unit(symbols.Symbols())
        text, own_lines, missing, complaint = self._preprocess(path, language)
        headers = frozenset(include.name for include in c_source.read_includes(text)[0])
        code = re.sub(r"(?m)^[ \t]*#.*", "", text)
        return Unit(
            symbols.of_c(code, own_lines, is_c=language == "c"), headers, missing, complaint
        )

    def _read_fortran(self, path: str) -> Unit:
        files = self._files
        text, _, missing, complaint = (
            self._preprocess(path, "fortran")
            if is_preprocessed(path) or files.sources[path].needs_cpp
            else _Preprocessed(read_text(files.top / path))
        )
        found = {
            n: file for each in files.reach([path]) for n, file in files.includes[each].items()
        }

        def included(name: str) -> str:
            return read_text(files.top / found[name]) if name in found else ""

        form = Form(is_fixed_form(path), openmp=self._openmp)
        headers = frozenset(scan.includes(text))
        return Unit(symbols.of_fortran(text, form, included), headers, missing, complaint)

    def _preprocess(self, path: str, language: str) -> _Preprocessed:
        files = self._files
        # __FILE__ would look like the name of a kernel that is loaded at run time.
        argv = ["gcc", "-E", "-dI", "-w", "-U__FILE__", '-D__FILE__=""', *_LANGUAGE_FLAGS[language]]
        argv += [f"-I./{folder}" for folder in files.search_path(path)]
        argv += ["-isystem", str(self._toolkit), "-idirafter", str(self._missing)]
        if self._openmp:
            argv.append("-fopenmp")
        if OPENACC in sources.directives(str(files.top / path)):
            argv.append("-fopenacc")
        reply = ask([*argv, f"./{path}"], cwd=str(files.top), timeout=_LONGEST_PREPROCESSING)
        _, *rest = c_source.LINE_MARKER.split(reply.out)
        pieces = list(zip(rest[1::3], rest[2::3], strict=True))
        system = {name for name, body in pieces if body.startswith(" 1 3")}
        lines = [
            (name, line)
            for name, body in pieces
            if name not in system
            for line in body.split("\n")[1:-1]
        ]
        own_lines = frozenset(row for row, (name, _) in enumerate(lines) if name == pieces[0][0])
        scratch = str(self._toolkit.parent / "missing")
        stand_ins = (unescaped(name) for name in system if unescaped(name).startswith(scratch))
        missing = tuple(sorted(os.path.relpath(name, self._missing) for name in stand_ins))
        complaint = reply.complaint.removeprefix("./") if reply.status else ""
        return _Preprocessed("\n".join(line for _, line in lines), own_lines, missing, complaint)
