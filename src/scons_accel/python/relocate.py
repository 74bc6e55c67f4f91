"""Copying modules and their libraries for a wheel, with a RUNPATH that holds once installed."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from scons_accel.binary.libraries import Library, dynamic_section, linkage
from scons_accel.binary.reader import Binary
from scons_accel.binary.span import open_span
from scons_accel.errors import AccelError
from scons_accel.plan import runpath
from scons_accel.python.manifest import Extension
from scons_accel.source.link_line import library_name
from scons_accel.system.process import ask
from scons_accel.toolchain.cuda import libraries as cuda_libraries

# Up to CUDA 12 each of NVIDIA's wheels has its own folder. By the start of a library's name:
_CUDA12_FOLDERS = {
    "cudart": "cuda_runtime",
    "nvrtc": "cuda_nvrtc",
    "cupti": "cuda_cupti",
    "nvJitLink": "nvjitlink",
    "nvblas": "cublas",
    **{name: name for name in "cublas cufft cufile curand cusolver cusparse npp nvjpeg".split()},
}


class Wheel(NamedTuple):
    root: str
    """The project's folder."""
    name: str
    """The distribution's, as in a file name."""
    requires_cuda: bool
    """Its dependencies bring NVIDIA's wheels."""


class Placed(NamedTuple):
    path: str
    wheel_path: str
    runpath: list[str]
    renamed: dict[str, str]
    """The project's libraries that it needs, and their names in the wheel."""
    notes: list[str]


def site_folders() -> list[str]:
    names = ("site-packages", "dist-packages")
    return [os.path.realpath(folder) for folder in sys.path if os.path.basename(folder) in names]


def needed(path: str) -> list[Library]:
    """The libraries that the file itself names, as the loader finds them."""
    libraries = linkage(Binary(open_span(path)), os.environ).libraries
    return [library for library in libraries if not library.needed_by]


def _inside(path: str, folders: Iterable[str]) -> str | None:
    """The path from the first of the folders that holds it."""
    real = Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    return next((str(real.relative_to(f)) for f in folders if real.is_relative_to(f)), None)


def _nvidia_folder(library: Library, release: str | None) -> str | None:
    """Where NVIDIA's wheels have this library of the toolkit. They do not have the driver's."""
    name = library_name(library.name)
    if not release or not cuda_libraries.known(name) or name in cuda_libraries.DRIVER_HEADERS:
        return None
    if (major := int(release.partition(".")[0])) >= 13:
        return f"nvidia/cu{major}/lib"
    folders = (folder for start, folder in _CUDA12_FOLDERS.items() if name.startswith(start))
    return next((f"nvidia/{folder}/lib" for folder in folders), None)


def place(extensions: Sequence[Extension], wheel: Wheel) -> list[Placed]:
    """Each module, and each shared library of the project that one of them loads."""
    placed: dict[str, Placed] = {}
    pending = list(extensions)
    while pending:
        file = pending.pop()
        if earlier := placed.get(file.wheel_path):
            if not os.path.samefile(earlier.path, file.path):
                raise AccelError(
                    f"{earlier.path} and {file.path} would both be {file.wheel_path} in the wheel.",
                    "Rename one of them, or declare only one when pip builds.",
                )
            continue
        placed[file.wheel_path], own = _place(file, wheel)
        pending += own
    return list(placed.values())


def _place(file: Extension, wheel: Wheel) -> tuple[Placed, list[Extension]]:
    beside: list[str] = []  # Folders of site-packages.
    outside: list[str] = []
    notes: list[str] = []
    own: list[Extension] = []
    renamed: dict[str, str] = {}
    tags = dynamic_section(open_span(file.path))
    entries = ":".join(tags.runpath or tags.rpath).split(":")
    origin = os.path.dirname(os.path.realpath(file.path))
    # A variant folder may lie outside the project, but only the project's own are named relatively.
    relative = [os.path.realpath(e.replace("$ORIGIN", origin)) for e in entries if "$ORIGIN" in e]
    for library in needed(file.path):
        if nvidia := _nvidia_folder(library, file.cuda_release):
            beside.append(nvidia)
            if wheel.requires_cuda:
                continue
            notes.append(
                f"{file.wheel_path} needs {library.name}, and no dependency brings it."
                " Add cuda-toolkit with that library to `dependencies` in pyproject.toml,"
                f' as in "cuda-toolkit[cublas]=={file.cuda_release}.*".'
            )
        if not library.path:
            if not library.is_gpu:  # The driver may be missing where a wheel is built.
                notes.append(f"{file.wheel_path} needs {library.name}, which is not found.")
            continue
        folder = os.path.realpath(os.path.dirname(library.path))
        is_own = _inside(library.path, [wheel.root]) or folder in relative or "/" in library.name
        if in_site := _inside(library.path, site_folders()):
            beside.append(os.path.dirname(in_site))
        elif is_own and not library.is_gpu:
            beside.append(f"{wheel.name}.libs")
            renamed[library.name] = _name_in_wheel(library, wheel)
            wheel_path = f"{wheel.name}.libs/{renamed[library.name]}"
            own.append(Extension(os.path.abspath(library.path), wheel_path, file.cuda_release))
        elif library.found_by != "system":
            outside.append(folder)
            notes.append(
                f"{file.wheel_path} loads {library.name} from {folder}, outside the wheel."
                " For other machines, copy it in: auditwheel repair"
            )
    here = os.path.dirname(f"/{file.wheel_path}")
    folders = runpath.relative_folders((here, f"/{folder}") for folder in beside)
    folders += dict.fromkeys(outside)
    return Placed(file.path, file.wheel_path, folders, renamed, notes), own


def _name_in_wheel(library: Library, wheel: Wheel) -> str:
    """A process loads one library of each name, and another wheel may have a libcore.so too."""
    stem, suffix, version = os.path.basename(library.name).partition(".so")
    return f"{stem}-{wheel.name}{suffix}{version}"


def copy(file: Placed, folder: Path, patchelf: str) -> Path:
    """The built file stays as it is, and so still works where it is."""
    result = folder / file.wheel_path
    result.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file.path, result)
    result.chmod(0o755)
    # --set-rpath overwrites the old text, which --remove-rpath alone would leave in the file.
    edits = [["--set-rpath", ":".join(file.runpath)]]
    if not file.runpath:
        edits.append(["--remove-rpath"])
    # The linker records a library without a soname by the path that it was given.
    by_path = [name for name in dynamic_section(open_span(file.path)).needed if "/" in name]
    names = {name: os.path.basename(name) for name in by_path} | file.renamed
    edits += [["--replace-needed", old, new] for old, new in names.items()]
    if result.parent.name.endswith(".libs"):
        edits.append(["--set-soname", result.name])
    for edit in edits:
        if (reply := ask([patchelf, *edit, str(result)], timeout=600)).status:
            raise AccelError(f"patchelf cannot edit a copy of {file.path}: {reply.complaint}")
    return result


def build_paths_in(path: Path, wheel: Wheel) -> list[str]:
    data = path.read_bytes()
    return [folder for folder in (wheel.root, *site_folders()) if os.fsencode(f"{folder}/") in data]
