"""From a path in a command to one for the SConstruct."""

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

_TOOLKIT_FOLDER = re.compile(
    r".*/(cuda[^/]*|cu\d\d|math_libs)(/[\d.]+)?(/targets/[^/]+)?"
    r"/(include(/cccl)?|lib(64)?(/stubs)?)",
    re.IGNORECASE,
)
_SYSTEM_FOLDER = re.compile(r"(/usr)?/(include|lib(64)?)")


@dataclass(frozen=True)
class Paths:
    top: str
    folder: str
    """Where the command runs."""

    def __call__(self, word: str) -> str:
        """Relative to the top, unless it was absolute and leads out of the checkout."""
        full = os.path.normpath(os.path.join(self.folder, word))
        is_outside = os.path.isabs(word) and not Path(word).is_relative_to(_checkout(self.top))
        return full if is_outside else os.path.relpath(full, self.top)

    def in_flag(self, flag: str) -> str:
        """`-Wl,--version-script=../exports` must name the same file from the top folder."""
        file = file_in_flag(flag, self.folder)
        return flag.removesuffix(file) + self(file) if file else flag


def file_in_flag(flag: str, folder: str) -> str:
    """The file that it ends in, if there is one."""
    file = re.split("[=,@]", flag)[-1]
    return file if os.path.isfile(os.path.join(folder, file)) else ""


@functools.cache
def _checkout(top: str) -> Path:
    """A project may be one folder of a repository. A home folder under git is no project."""
    above = (folder for folder in (Path(top), *Path(top).parents) if (folder / ".git").exists())
    return next((folder for folder in above if folder != Path.home()), Path(top))


def is_implied_folder(folder: str) -> bool:
    """The toolkit's and the system's folders, and `/include` from a CUDA_HOME that is not set."""
    folder = os.path.normpath(folder)
    if not os.path.isabs(folder):
        return False
    if _TOOLKIT_FOLDER.fullmatch(folder) or _SYSTEM_FOLDER.fullmatch(folder):
        return True
    if targets := re.fullmatch(r"(.*/targets/[^/]+)/(include/cccl|lib(/stubs)?)", folder):
        folder = f"{targets[1]}/include"
    return os.path.isfile(f"{folder}/cuda_runtime.h")
