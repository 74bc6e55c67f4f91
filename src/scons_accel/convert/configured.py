"""The files that CMake writes while it configures: `config.h`, fetched sources, copied data.

No command makes them again, so init keeps them in `configured/`, and the commands read them there.
"""

import os
from dataclasses import replace
from pathlib import Path

from scons_accel.convert.model import Copy, Project
from scons_accel.convert.recipes import Command
from scons_accel.source.suffixes import HEADERS, language_of

FOLDER = "configured"
_CMAKES_FOLDERS = ("CMakeFiles", ".cmake", ".git", "Testing")
_CMAKES_FILES = ("Makefile", "CMakeCache.txt", "compile_commands.json", "DartConfiguration.tcl")
_FOR_INSTALLING = (".cmake", ".pc")
_SEARCH_OPTIONS = ("-isystem=", "-isystem", "-I")


class Configured:
    def __init__(self, project: Project, root: Path) -> None:
        """`root` followed by a real path gives the place of that path in the scratch folder."""
        self._project, self._root = project, root
        self._build = Path(project.top, project.build_folder)
        self._scratch = root / os.path.relpath(self._build, os.sep)
        self._all = {
            path.relative_to(self._scratch) for path in self._scratch.rglob("*") if path.is_file()
        }
        self._projects_own = {path for path in self._all if not _is_cmakes(path)}
        self._folders = {folder for path in self._projects_own for folder in path.parents}
        self._named: set[Path] = set()
        self._is_searched = False

    def _inside(self, word: str, folder: str) -> Path | None:
        path = Path(os.path.normpath(os.path.join(folder, word)))
        return path.relative_to(self._build) if path.is_relative_to(self._build) else None

    def _kept(self, path: Path) -> str:
        return str(Path(self._project.top, FOLDER, path))

    def file(self, word: str, folder: str) -> str:
        """The word, or its new path if it names one of the files."""
        if (path := self._inside(word, folder)) and path in self._all:
            self._named.add(path)
            return self._kept(path)
        return word

    def redirected(self, command: Command) -> Command:
        """A folder on the include path stays there too, since the build may add headers to it."""
        words = command.words[:1]
        for before, word in zip(command.words, command.words[1:], strict=False):
            option = next(filter(word.startswith, _SEARCH_OPTIONS), "")
            is_value = before in _SEARCH_OPTIONS
            path = self._inside(word.removeprefix(option), command.folder)
            if (is_value or option not in ("", word)) and path in self._folders:
                self._is_searched = True
                kept = self._kept(path)
                words += [kept, before, word] if is_value else [option + kept, word]
            elif word.startswith("-"):
                start, equals, value = word.rpartition("=")
                is_path = os.path.isabs(value) and not word.startswith("-D")
                words.append(start + equals + self.file(value, "") if is_path else word)
            else:
                words.append(word if before == "-o" else self.file(word, command.folder))
        return replace(command, words=words)

    def finish(self) -> None:
        """Add the files to the project. Data goes back to where the programs look for it."""
        project = self._project
        data = {
            path
            for path in self._projects_own - self._named
            if path.suffix not in ("", *HEADERS)
            and not language_of(path.name)
            and "_deps" not in path.parts
        }
        is_needed = self._named or self._is_searched or data
        for path in sorted(self._projects_own | self._named if is_needed else ()):
            content = (self._scratch / path).read_bytes()
            project.files[str(FOLDER / path)] = content.replace(os.fsencode(self._root), b"")
        project.copies += [
            Copy(str(project.build_folder / p), str(FOLDER / p)) for p in sorted(data)
        ]
        for generator in project.generators:
            for path in self._named:
                old, new = str(self._build / path), self._kept(path)
                generator.lines = [line.replace(old, new) for line in generator.lines]
        if is_needed:
            project.notes.append(
                f"{FOLDER}/ has the files that CMake wrote while it configured. They are sources"
                " now, and do not follow their templates. Keep the folder with the SConstruct."
            )


def _is_cmakes(path: Path) -> bool:
    if any(part in _CMAKES_FOLDERS or part.endswith("-subbuild") for part in path.parts):
        return True
    return path.name in _CMAKES_FILES or path.suffix in _FOR_INSTALLING
