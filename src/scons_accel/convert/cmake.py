"""Converting a CMake project: CMake writes Makefiles in a scratch folder, and make reads them.

No CMake code is read. The scratch folder stands for `build/` in all that comes back.
"""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from scons_accel.convert import drivers, make, make_output, recipes
from scons_accel.convert.configured import Configured
from scons_accel.convert.graph import Graph
from scons_accel.convert.make_output import Rule
from scons_accel.convert.model import Project
from scons_accel.convert.recipes import Command
from scons_accel.errors import AccelError
from scons_accel.source import flags
from scons_accel.system.files import listing, read_text
from scons_accel.system.process import ask

LISTS = "CMakeLists.txt"
_DEFINITIONS = ("-DCMAKE_RULE_MESSAGES=OFF", "-DCMAKE_SUPPRESS_REGENERATION=ON")
# Under -n the libraries of other targets are never made, and this rule excuses them.
_ANY_FILE = "--eval=.DEFAULT: ;"
_TARGETS_RULE = re.compile(r".*CMakeFiles/([^/]+)\.dir/build\.make:\d+")
# `cmake -E` as the shell's own commands.
_AS_SHELL = {
    "copy": "cp",
    "copy_if_different": "cp",
    "copy_if_newer": "cp",
    "make_directory": "mkdir",
    "rename": "mv",
    "create_symlink": "ln",
    **dict.fromkeys(["echo", "echo_append", "true", "touch", "touch_nocreate"], "true"),
    **dict.fromkeys(["rm", "remove", "remove_directory"], "rm"),
}
_NOT_CONVERTED = {
    "test": "CMake's tests are left out. Declare them with env.Test.",
    "install": "CMake's install rules are left out. Use env.Install or env.ExportLibrary.",
}
_LINES_OF_ERROR = 12


def read(top: Path, options: list[str], goals: list[str]) -> Project:
    """`options` are for cmake, and `goals` for make."""
    if settings := [f"-D{goal}" for goal in goals if "=" in goal]:
        raise AccelError(
            "This project is read with CMake, whose options start with -D.",
            f"Type: scons-accel init {shlex.join([*options, *settings])}",
        )
    # The two builds must not write into one folder.
    folder = "build-scons" if (top / "build/CMakeCache.txt").exists() else "build"
    project = Project(str(top), LISTS, old_build="CMake", build_folder=folder)
    make_program, environ = make.program(LISTS), make.environment()
    with tempfile.TemporaryDirectory(prefix="scons-accel-init-") as name:
        # With the project's path inside it, CMake quotes it wherever it would quote the real one.
        root = Path(name).resolve()
        scratch = root / os.path.relpath(top / folder, os.sep)
        environ |= _completed_toolkit(root / "cuda/lib", environ)
        project.notes += _configure(top, scratch, options, environ)
        argv = [make_program, *make_output.OPTIONS, "--no-builtin-rules", _ANY_FILE, *goals]
        reply = ask(argv, environ, cwd=str(scratch), timeout=600)
        build = _Build(project, root)
        run = make_output.read(build.outwards(reply.out), str(top / folder), str(top))
        graph = Graph(project)
        for rule in run.rules:
            if owner := _TARGETS_RULE.fullmatch(rule.place):
                graph.add(build.plain_rule(rule, f"CMake's target {owner[1]}"))
        build.configured.finish()
    graph.finish()
    if reply.status:
        project.notes.append(f"make said: {reply.complaint}")
    project.notes += (note for goal, note in _NOT_CONVERTED.items() if goal in run.goals)
    if folder != "build":
        project.notes.append(
            f"build/ is CMake's, so SCons builds in {folder}/. The options in build/CMakeCache.txt"
            " were not read: give them to init with -D."
        )
    if not project.targets:
        raise AccelError(
            f"With these options, {' '.join(goals) or LISTS} builds nothing that init knows.",
            *(f"  {note}" for note in dict.fromkeys(project.notes)),
            "Add what you type after cmake: scons-accel init -DNAME=VALUE",
            make.WITHOUT_MAKE,
        )
    return project


def _completed_toolkit(folder: Path, environ: dict[str, str]) -> dict[str, str]:
    """Variables with which CMake accepts NVIDIA's wheels, which lack names such as libcublas.so."""
    if not (toolkit := drivers.toolkit()):
        return {}
    files = {name: Path(top, name) for top in toolkit.library_dirs for name in listing(top)}
    folder.mkdir(parents=True)
    for name, path in files.items():
        link = folder / re.sub(r"(?<=\.so)[.\d]+$", "", name)
        if link.name not in files and not os.path.lexists(link):
            link.symlink_to(path)
    for name in {"libcuda.so", "libnvidia-ml.so"} - files.keys():
        (folder / name).write_text("/* An empty linker script. */")
    folders = [str(folder), *toolkit.library_dirs]
    return {
        name: os.pathsep.join(filter(None, [environ.get(name), *folders]))
        for name in ("LIBRARY_PATH", "CMAKE_LIBRARY_PATH")
    }


def _configure(top: Path, scratch: Path, options: list[str], environ: dict[str, str]) -> list[str]:
    """Returns notes: what CMake said that it did not find, or did not use."""
    if not (program := shutil.which("cmake")):
        raise AccelError(
            f"Reading {LISTS} takes CMake, and PATH has none. Without root: pip install cmake",
            make.WITHOUT_MAKE,
        )
    argv = [program, *options, "-S", str(top), "-B", str(scratch), "-G", "Unix Makefiles"]
    reply = ask([*argv, *_DEFINITIONS], environ, timeout=1800)
    if reply.status:
        said = reply.err[max(reply.err.find("CMake Error"), 0) :].splitlines()
        lines = [f"  {line}" for line in said if line.strip()]
        if len(lines) > 2 * _LINES_OF_ERROR:  # A compiler's own complaint comes last.
            lines[_LINES_OF_ERROR:-_LINES_OF_ERROR] = ["  ..."]
        raise AccelError(
            f"`{shlex.join(['cmake', *options])}` fails here:",
            *lines,
            "Load the modules that it needs, or add its options: scons-accel init -DNAME=VALUE",
            make.WITHOUT_MAKE,
        )
    notes = [
        f"CMake said: {line.removeprefix('-- ')}"
        for line in reply.out.splitlines()
        if line.startswith("-- Could NOT find")
    ]
    if unused := re.search(r"not used by the project:\s+((?:\w+\s+)+)", reply.err):
        names = [name for name in unused[1].split() if any(name in word for word in options)]
        notes += [f"CMake did not use -D{name}." for name in names]
    return notes


class _Build:
    """CMake's build folder, in which commands and flags hide in files."""

    def __init__(self, project: Project, root: Path) -> None:
        self._root = root
        self.configured = Configured(project, root)

    def outwards(self, text: str) -> str:
        return text.replace(str(self._root), "")

    def plain_rule(self, rule: Rule, place: str) -> Rule:
        """The rule as a hand-written Makefile would have it."""
        lines = [plain for line in rule.lines for plain in self._lines(line, rule.folder)]
        commands = [
            self.configured.redirected(plain)
            for line in lines
            for command in recipes.commands(line, rule.folder)
            for plain in _as_shell(self._with_response_files(command))
        ]
        needed = [name for name in rule.prerequisites if "CMakeFiles" not in Path(name).parts]
        needed = [self.configured.file(name, rule.folder) for name in needed]
        return replace(rule, place=place, lines=lines, commands=commands, prerequisites=needed)

    def _read(self, folder: str, name: str) -> str | None:
        path = Path(self._root, os.path.join(folder, name).lstrip(os.sep))
        return self.outwards(read_text(path)) if os.path.isfile(path) else None

    def _lines(self, line: str, folder: str) -> list[str]:
        """A link script's lines in place of the one that runs it. CMake's bookkeeping goes."""
        for command in recipes.commands(line, folder) if "cmake" in line else ():
            switch, name = (*command.words, "", "", "")[1:3]
            if command.program != "cmake":
                continue
            if (switch, name) == ("-E", "cmake_link_script"):
                script = self._read(command.folder, command.words[3]) or ""
                return [
                    f"cd {shlex.quote(command.folder)} && {each}" for each in script.splitlines()
                ]
            if (switch in ("-E", "-P")) and os.path.basename(name).startswith("cmake_"):
                return []
        return [line]

    def _with_response_files(self, command: Command) -> Command:
        words: list[str] = []
        for word in command.words:
            is_nvccs = words[-1:] == ["--options-file"]
            name = word if is_nvccs else word[1:] if word.startswith("@") else ""
            if name and (text := self._read(command.folder, name)) is not None:
                words[len(words) - is_nvccs :] = flags.split(text)
            else:
                words.append(word)
        return replace(command, words=words)


def _as_shell(command: Command) -> Iterator[Command]:
    words = command.words
    name = words[2] if command.program == "cmake" and words[1:2] == ["-E"] and words[2:] else ""
    if name in _AS_SHELL:
        yield replace(command, words=[_AS_SHELL[name], *words[3:]])
    elif name.startswith("copy_directory"):
        for source in words[3:-1]:
            yield replace(command, words=["cp", "-R", f"{source}/.", words[-1]])
    else:
        yield command
