"""A copy of the project for make to run in.

`make -n` is no dry run: it runs `$(shell)`, `$(file)`, lines with `+` or `$(MAKE)`, and the rules
of included makefiles. The copy of /a/b is SCRATCH/a/b, so removing one prefix gives real paths.
"""

import os
import re
import shutil
from collections import deque
from pathlib import Path

from scons_accel.errors import AccelError
from scons_accel.system.files import read_text

_MAKEFILE = re.compile(r"(?i)(gnu)?make.*|.*\.(mk|mak|make|makefile|inc|def|defs|config|cfg)")
_INCLUDE = re.compile(r"^[ \t]*[-s]?include[ \t]+(.+)", re.MULTILINE)
_UPWARDS = re.compile(r"(?<![\w.])\.\.(?:/\.\.)*(?![\w.])")
_NAME = re.compile(r"[\w.+-]+")
_LARGEST = 1 << 18
_MOST_FILES = 100_000


class Scratch:
    def __init__(self, root: Path, top: Path, makefile: Path) -> None:
        self.root, self.top = root.resolve(), top
        self.emptied: set[str] = set()
        """The names of large files, which are empty in the copy."""
        self._count = 0
        self._copied: dict[Path, Path] = {}
        self._makefiles: dict[Path, str] = {}
        self._copy(top)
        self._copy(makefile)
        self._adapt(makefile)
        while self._copy_what_is_named():
            pass

    def place(self, path: Path | str) -> Path:
        return self.root / os.path.relpath(path, os.sep)

    def inwards(self, text: str) -> str:
        """Point each spelling of the project's absolute path in the text at the copy."""
        spellings = {str(self.top)}
        if os.path.realpath(os.environ.get("PWD", os.sep)) == str(self.top):
            spellings.add(os.environ["PWD"])
        if (home := Path.home().resolve()) in self.top.parents:
            below = self.top.relative_to(home)
            spellings |= {f"{start}/{below}" for start in ("~", "$(HOME)", "${HOME}", Path.home())}
        pattern = "|".join(map(re.escape, spellings))
        return re.sub(rf"(?:{pattern})(?![\w.+-])", lambda _: str(self.place(self.top)), text)

    def outwards(self, text: str) -> str:
        return text.replace(str(self.root), "")

    def _copy(self, start: Path) -> None:
        """Links become copies, so that nothing can be written through them."""
        pending = deque([start])
        while pending:
            path = pending.popleft()
            copy = self.place(path)
            if os.path.lexists(copy) or not os.access(path, os.R_OK):
                continue
            self._count += 1
            if self._count > _MOST_FILES:
                raise AccelError(
                    f"make runs in a copy of {start}, which has over {_MOST_FILES:,} files.",
                    "Run init in a fresh checkout, or without make: scons-accel init --no-make",
                )
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.is_file():
                self._copy_file(path, copy)
            elif path.match(".git/objects"):
                (copy / "info").mkdir(parents=True)
                (copy / "info/alternates").write_bytes(os.fsencode(path))
            elif path.is_dir():
                real = path.resolve()
                is_ours = real.is_relative_to(self.top) or self.top.is_relative_to(real)
                if real in self._copied or (is_ours and path.is_symlink()):
                    copy.symlink_to(self._copied.get(real) or self.place(real))
                else:
                    self._copied[real] = copy
                    copy.mkdir()
                    is_venv = (path / "pyvenv.cfg").exists() and path != self.top
                    if not is_venv and real != self.root:
                        pending += path.iterdir()

    def _copy_file(self, path: Path, copy: Path) -> None:
        if path.name == ".git":  # It points at the real repository.
            return
        if path.stat().st_size > _LARGEST and not os.access(path, os.X_OK):
            copy.touch()
            self.emptied.add(path.name)
        else:
            shutil.copyfile(path, copy)
            copy.chmod(path.stat().st_mode & 0o777 | 0o600)
        if _MAKEFILE.fullmatch(path.name) and path.stat().st_size < 16 * _LARGEST:
            self._adapt(path)

    def _adapt(self, path: Path) -> None:
        """Unix line ends, and nothing that would confuse the reading of make's output."""
        text = self._makefiles[path] = read_text(path)
        text = self.inwards(text).replace("--no-print-directory", "")
        text = re.sub(r"(\$[({])info(?=\s)", r"\1warning", text)
        self.place(path).write_bytes(os.fsencode(text))

    def _copy_what_is_named(self) -> bool:
        """What the makefiles reach through `..`, and what they include. True if any was new."""
        before = self._count, len(self._makefiles)
        names = {name for text in self._makefiles.values() for name in _NAME.findall(text)}
        for path, text in list(self._makefiles.items()):
            folder = path.parent if path.is_relative_to(self.top) else self.top
            for dots in set(_UPWARDS.findall(text)):
                highest = Path(os.path.normpath(folder / dots))
                for above in self.top.parents:
                    if above.is_relative_to(highest) and os.access(above, os.R_OK):
                        for entry in above.iterdir():
                            if entry.name in names or os.path.isfile(entry):
                                self._copy(entry)
            for word in " ".join(_INCLUDE.findall(text)).split():
                included = Path(os.path.normpath(folder / word))
                if included not in self._makefiles and os.path.isfile(self.place(included)):
                    self._adapt(included)
        return before != (self._count, len(self._makefiles))
