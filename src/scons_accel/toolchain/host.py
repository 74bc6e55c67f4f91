"""Identifying a compiler: what a command such as `g++`, `mpicxx` or `ccache clang++` really is."""

import functools
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from scons_accel.errors import AccelError
from scons_accel.system.cache import remembered
from scons_accel.system.digests import digest
from scons_accel.system.process import ask
from scons_accel.system.programs import content_identity, is_script, which, wrapper_chain

HEADER_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_LAUNCHERS = {"ccache", "sccache", "distcc", "icecc"}
# Variables that change which compiler runs, or where it looks.
_VARIABLES = re.compile(
    r"(C|LIBRARY_|COMPILER_|(C|CPLUS)_INCLUDE_)?PATH|GCC_EXEC_PREFIX|LOADEDMODULES"
    r"|(OMPI|MPICH|I_MPI)_(CC|CXX|FC|F90)"
    r"|PE_ENV|CRAYPE_\w+|\w+_COMPILER_VERSION|(GCC|CRAY_CC|NVIDIA|INTEL)_VERSION"
)
# gcc version 12.2.0 (Debian 12.2.0-14)  |  Debian clang version 14.0.6
_BANNER = r"(?m)^(?:.* )?(gcc|clang) version (\d[\d.]*)"
_SEARCH_LIST = r"(?ms)<\.\.\.> search starts here:\n(.*?)^End of"
# COLLECT_GCC=g++  |   /usr/lib/gcc/x86_64-linux-gnu/12/cc1plus -E -quiet  |   "/bin/clang" -cc1
_INNER_PROGRAM = r'(?m)^(?:COLLECT_GCC=(.+)| "?(/[^"\n]+?)"? -(?:E|cc1) )'


class Compiler(NamedTuple):
    path: str
    flags: tuple[str, ...]
    """The words that followed the program in its command."""
    family: str
    """`gcc`, `clang`, or `other`."""
    version: str
    include_dirs: tuple[str, ...]
    library_dirs: tuple[str, ...]
    identity: str
    """Changes with the compiler, also behind a wrapper."""
    banner: str
    """What it says to --version."""
    program: str
    """The compiler itself, behind ccache or an MPI wrapper."""

    def __str__(self) -> str:
        kind = "" if self.family == "other" else self.family
        return f"{self.path} ({kind} {self.version})".replace("( ", "(").removesuffix(" ()")


def identify(command: Sequence[str], language: str, environ: Mapping[str, str]) -> Compiler:
    """Probe a compiler for `language`, which is `c` or `c++`. A Fortran compiler is asked for C."""
    words = list(command)
    while len(words) > 1 and os.path.basename(words[0]) in _LAUNCHERS:
        del words[0]
    paths = [which(name, environ) for name in programs_in(words)]
    path = paths and paths[0] and which(words[0], environ)
    if not path:
        raise AccelError(
            f"The {language.upper()} compiler {' '.join(command)!r} is not on PATH.",
            "Install it or load its module, or name another with CC= and CXX= in the SConstruct.",
        )
    argv, programs = [path, *words[1:]], list(filter(None, paths))
    variables = {name: value for name, value in environ.items() if _VARIABLES.fullmatch(name)}
    family, version, includes, libraries, identity, *others = remembered(
        ["compiler", argv, programs, language, variables],
        lambda: _probe(argv, programs, language, environ),
    )
    if family != "other" and (is_script(path) or is_mpi_wrapper(argv)):
        # Nothing reports which files a wrapper takes flags from, so each run asks it again.
        identity = digest(identity, _wrappers_commands(path, language, tuple(environ.items())))
    folders = tuple(includes), tuple(libraries)
    return Compiler(path, tuple(words[1:]), family, version, *folders, identity, *others)


def dry_run(program: str, language: str, environ: Mapping[str, str]) -> tuple[list[str], str]:
    """The commands that GCC or clang would run for an empty source, and all that it printed."""
    log = ask([program, "-###", "-S", "-x", language, os.devnull, "-o", os.devnull], environ).err
    commands = [line for line in log.splitlines() if line.startswith(" ")]
    return [command.replace(os.getcwd(), "") for command in commands], log


@functools.cache
def _wrappers_commands(path: str, language: str, environ: tuple[tuple[str, str], ...]) -> list[str]:
    return dry_run(path, language, dict(environ))[0]


def programs_in(command: Sequence[str]) -> list[str]:
    """The words ahead of the first flag, other than launchers and their variables."""
    return [
        word
        for word in itertools.takewhile(lambda word: not word.startswith("-"), command)
        if os.path.basename(word) not in ("env", *_LAUNCHERS) and not re.match(r"\w+=", word)
    ]


def folders_in(environ: Mapping[str, str], *variables: str) -> list[str]:
    """The folders that variables such as PATH or CPATH list, without the empty items."""
    return [folder for name in variables for folder in environ.get(name, "").split(":") if folder]


def is_mpi_wrapper(command: Sequence[str]) -> bool:
    return any(os.path.basename(word).startswith("mpi") for word in programs_in(command))


def _probe(
    command: list[str], programs: list[str], language: str, environ: Mapping[str, str]
) -> tuple[Any, list[str]]:
    log = ask([*command, "-v", "-E", "-x", language, os.devnull], environ).err
    # A program in front of a compiler, as in `capsmc gcc`, would be taken for that compiler.
    banner = _banner(command, environ) if len(programs) == 1 else ""
    known = re.search(_BANNER, log)
    number = re.search(r"\b\d+(\.\d+)+", banner)
    family, version = known.groups() if known else ("other", number[0] if number else "")
    listed = re.search(_SEARCH_LIST, log)
    includes = [os.path.realpath(line.strip()) for line in listed[1].splitlines()] if listed else []
    searched = re.search(r"^LIBRARY_PATH=(.*)", log, re.MULTILINE) or re.search(
        r"^libraries: =(.*)", ask([*command, "-print-search-dirs"], environ).out, re.MULTILINE
    )
    folders = [*(searched[1].split(":") if searched else []), "/usr/local/lib64", "/usr/local/lib"]
    libraries = list(dict.fromkeys(map(os.path.realpath, folders)))
    program = programs[0]
    if is_mpi_wrapper(command):
        shown = programs_in(ask([*command, "-show"], environ).out.split())
        program = (shown and which(shown[0], environ)) or program
    inner = [which(a or b, environ) for a, b in re.findall(_INNER_PROGRAM, log)]
    files = [file for path in (*programs, program) for file in wrapper_chain(path)]
    files += filter(None, [*inner, which("as", environ)])
    identity = digest(version, content_identity(files))
    return [family, version, includes, libraries, identity, banner, program], files


def _banner(command: list[str], environ: Mapping[str, str]) -> str:
    """Cray's Fortran compiler knows only -V."""
    reply = ask([*command, "--version"], environ)
    if reply.status or not re.search(r"\d\.\d", reply.out + reply.err):
        reply = ask([*command, "-V"], environ)
    return reply.out + reply.err
