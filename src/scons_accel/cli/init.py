"""`scons-accel init`: write an SConstruct for this folder."""

import argparse
import os
import shlex
import sys
from pathlib import Path
from typing import TextIO

from scons_accel.convert import check, cmake, make, sconstruct, tree
from scons_accel.convert.model import Project
from scons_accel.errors import AccelError

# SCons reads the first of these, so a new SConstruct would hide the others.
_TAKEN = [name + end for end in ("", ".py") for name in ("SConstruct", "Sconstruct", "sconstruct")]


def main(argv: list[str]) -> int:
    options = _parser().parse_intermixed_args(argv)
    if not options.print:
        _refuse_to_overwrite(_TAKEN, argv)
    try:
        project = _read(options)
        text = sconstruct.render(project)
        if options.print:
            print(text, end="")
            _show(_listed("Not carried over, or to check:", project.notes), sys.stderr)
            return 0
        _refuse_to_overwrite([Path(name).parts[0] for name in project.files], argv)
        for name, content in {**project.files, "SConstruct": text.encode()}.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            with open(name, "xb") as file:
                file.write(content)
    except OSError as error:
        raise AccelError(
            f"{error.filename or 'A file'} cannot be used: {error.strerror}.",
            "Check its permissions and the free space, here and in $TMPDIR."
            " To write nothing here: scons-accel init --print",
        ) from None
    report = [f"Wrote SConstruct, from {project.origin}:", ""]
    report += [f"    {line}".rstrip() for line in text.splitlines()]
    _show([*report, *_listed("Not carried over, or to check:", project.notes)], sys.stdout)
    if project.old_build:
        differences = _listed(f"Compared with {project.old_build}:", check.differences(project))
        same = [
            "",
            f"Compared with {project.old_build}: no compile or link differs in a way that matters.",
        ]
        _show(differences or same, sys.stdout)
    _show(["", "To build: scons -j8"], sys.stdout)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scons-accel init",
        description="Write an SConstruct for this folder: from its Makefile, or else from its"
        " CMakeLists.txt, or else from its sources.",
        epilog="make and CMake work in a scratch folder. init overwrites no file.",
    )
    parser.add_argument(
        "words", nargs="*", metavar="GOAL|NAME=VALUE", help="what you would type after make"
    )
    parser.add_argument(
        "-D",
        dest="definitions",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an option for CMake; implies --cmake",
    )
    parser.add_argument("--preset", help="a configure preset of CMake's; implies --cmake")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("-f", "--file", help="the Makefile to read")
    source.add_argument(
        "--cmake", action="store_true", help="read CMakeLists.txt, not the Makefile"
    )
    source.add_argument("--no-make", action="store_true", help="work from the sources alone")
    parser.add_argument("--print", action="store_true", help="show the SConstruct; write nothing")
    return parser


def _refuse_to_overwrite(names: list[str], argv: list[str]) -> None:
    if taken := next(filter(os.path.lexists, names), None):
        raise AccelError(
            f"{taken} is here already, and init overwrites nothing.",
            f"To see what it would write: scons-accel init {shlex.join(['--print', *argv])}",
        )


def _read(options: argparse.Namespace) -> Project:
    top, words = Path.cwd(), options.words
    for_cmake = [f"-D{definition}" for definition in options.definitions]
    for_cmake += [f"--preset={options.preset}"] if options.preset else []
    has_lists = (top / cmake.LISTS).is_file()
    if (for_cmake or options.cmake) and (options.file or options.no_make or not has_lists):
        raise AccelError(
            f"{shlex.join(for_cmake) or '--cmake'} is meant for CMake, and no {cmake.LISTS} is"
            " being read.",
            "For a variable of make's, leave out the -D: scons-accel init NAME=VALUE",
        )
    if options.no_make:
        return _from_sources(top, words)
    if not (for_cmake or options.cmake) and (makefile := make.find(top, options.file)):
        project = make.read(top, makefile, words)
        if has_lists:
            project.notes.append(f"{cmake.LISTS} was not read. For that: scons-accel init --cmake")
        return project
    return cmake.read(top, for_cmake, words) if has_lists else _from_sources(top, words)


def _from_sources(top: Path, words: list[str]) -> Project:
    if words:
        raise AccelError(
            f"{shlex.join(words)} is meant for make, and no Makefile is being read.",
            "Name one (scons-accel init -f FILE), or type just: scons-accel init",
        )
    return tree.read(top)


def _listed(title: str, notes: list[str]) -> list[str]:
    return ["", title, *(f"  - {note}" for note in dict.fromkeys(notes))] if notes else []


def _show(lines: list[str], stream: TextIO) -> None:
    for line in lines:
        print(os.fsencode(line).decode(errors="replace"), file=stream, flush=True)
