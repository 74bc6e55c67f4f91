"""Where the loader would find a file's libraries, worked out without running it."""

import collections
import contextlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from scons_accel import lazy
from scons_accel.binary import elf
from scons_accel.binary.reader import Binary, Part
from scons_accel.binary.span import Span, decode, encode, open_span
from scons_accel.errors import AccelError
from scons_accel.source.link_line import is_stub_folder

_GPU_LIBRARY = re.compile(
    r"lib(cu(blas|dnn|dss|fft|file|pti|rand|solver|sparse|tensor)|nccl|npp|gomp|OpenCL"
    r"|cuda(\.|rt|for|device)|acc(api|cuda|dev|host)"  # Not a project's libcuda_ops or libaccel.
    r"|nv(blas|fatbin|hpc|idia|JitLink|jpeg|rtc|shmem|ToolsExt|vm))"
)
PLUGIN = "libgomp-plugin-nvptx.so.1"
NO_PLUGIN = (
    f"{PLUGIN} is not found, so OpenACC and OpenMP regions will run on the CPU, without a word.",
    "Load GCC's module, add its folder to LD_LIBRARY_PATH, or: apt install libgomp-plugin-nvptx1",
)
_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")
_CACHE = "/etc/ld.so.cache"
_SYSTEM_FOLDERS = ("/lib64", "/usr/lib64", "/lib", "/usr/lib")


class Dynamic(NamedTuple):
    """The values of a linked file's dynamic tags, as written: `$ORIGIN` is not expanded."""

    needed: list[str]
    runpath: list[str]
    rpath: list[str]


class Library(NamedTuple):
    name: str
    path: str | None
    found_by: str | None
    """RPATH, LD_LIBRARY_PATH, RUNPATH, system, or `path` for a name with a slash in it."""
    needed_by: str | None
    """None if the file itself needs it."""

    @property
    def is_gpu(self) -> bool:
        return _GPU_LIBRARY.match(os.path.basename(self.name)) is not None


class Linkage(NamedTuple):
    libraries: tuple[Library, ...]
    runpath: tuple[str, ...]
    lacks_plugin: bool = False
    """It has GCC's offload code, and libgomp would not find the plugin that runs it."""

    @property
    def stub_folders(self) -> list[str]:
        return [folder for folder in self.runpath if is_stub_folder(folder)]


def dynamic_section(span: Span) -> Dynamic:
    """What a program or shared library tells the loader. Empty for any other file."""
    tags = Dynamic([], [], [])
    if not span.startswith(elf.MAGIC) or elf.read_header(span).type == elf.ET_REL:
        return tags
    stream: Any = io.BytesIO(span.buffer) if isinstance(span.buffer, bytes) else span.buffer
    try:
        segment: Any
        for segment in lazy.elffile.ELFFile(stream).iter_segments("PT_DYNAMIC"):
            for tag in segment.iter_tags() if segment["p_filesz"] else ():
                for name, values in tags._asdict().items():
                    if hasattr(tag, name):
                        values.append(getattr(tag, name))
    except Exception:  # On damaged input pyelftools lets out errors of many built-in types.
        raise span.damaged("its dynamic section cannot be read") from None
    return tags


def linkage(binary: Binary, environ: Mapping[str, str]) -> Linkage:
    """The file's libraries, and the GPU libraries and missing libraries behind those."""
    whole = whole_linkage(binary, environ)
    shown = (item for item in whole.libraries if item.is_gpu or not item.needed_by or not item.path)
    return whole._replace(libraries=tuple(shown))


def shared_libraries(paths: Iterable[str], environ: Mapping[str, str]) -> list[str]:
    """Those of the files that are shared libraries, and what they bring from outside the system."""
    shared: list[str] = []
    for path in paths:
        with contextlib.suppress(AccelError):  # A linker script, or a fault for the linker to name.
            if elf.read_header(span := open_span(path)).type == elf.ET_DYN:
                brought = whole_linkage(Binary(span), environ).libraries
                shared += [path, *(i.path for i in brought if i.path and i.found_by != "system")]
    return list(dict.fromkeys(shared))


def whole_linkage(binary: Binary, environ: Mapping[str, str]) -> Linkage:
    """With all that they need in turn, except behind an ordinary library of the system."""
    if not binary.is_linked:
        return Linkage((), ())
    machine = elf.read_header(binary.span).machine
    from_shell = _split([environ.get("LD_LIBRARY_PATH", "").replace(";", ":")])
    own = dynamic_section(binary.span)
    libraries: dict[str, Library] = {}
    queue = collections.deque([(os.path.realpath(binary.path), own, list[str](), "")])
    offloads = _offloads(binary.span)
    has_plugin = True
    while queue:
        path, tags, inherited, parent = queue.popleft()
        runpath = _expand(tags.runpath, path)
        rpath = inherited if runpath else _expand(tags.rpath, path) + inherited
        folders = {
            "RPATH": [] if runpath else rpath,
            "LD_LIBRARY_PATH": from_shell,
            "RUNPATH": runpath,
        }
        if parent.startswith("libgomp.so"):  # It opens the plugin, so its own path counts.
            has_plugin = _search(PLUGIN, folders, machine)[0] is not None
        for name in tags.needed:
            if name in libraries:
                continue
            span, how = _search(name, folders, machine)
            where = os.path.normpath(span.origin) if span else None
            libraries[name] = library = Library(name, where, how, parent or None)
            if span and (library.is_gpu or how != "system"):
                with contextlib.suppress(AccelError):
                    queue.append((span.origin, dynamic_section(span), rpath, name))
                    offloads = offloads or (not library.is_gpu and _offloads(span))
    runpath = _split(own.runpath or own.rpath)
    return Linkage(tuple(libraries.values()), tuple(runpath), offloads and not has_plugin)


def _offloads(span: Span) -> bool:
    return "GOMP_offload_register_ver" in Part(span).imports


def _split(values: list[str]) -> list[str]:
    """An empty item means the current folder."""
    return [folder or "." for value in values if value for folder in value.split(":")]


def _expand(values: list[str], path: str) -> list[str]:
    origin = os.path.dirname(path)
    return [_ORIGIN.sub(lambda _: origin, folder) for folder in _split(values)]


def _search(
    name: str, folders: dict[str, list[str]], machine: int
) -> tuple[Span, str] | tuple[None, None]:
    for path, how in _candidates(name, folders):
        with contextlib.suppress(AccelError):
            span = open_span(path)
            if elf.read_header(span).machine == machine:
                return span, how
    return None, None


def _candidates(name: str, folders: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    if "/" in name:
        yield name, "path"
        return
    for how, paths in folders.items():
        yield from ((os.path.join(folder, name), how) for folder in paths)
    with contextlib.suppress(AccelError):  # The cache ends with the paths, as C strings.
        ending = encode(f"/{name}")
        for path in open_span(_CACHE).read().split(b"\0/"):
            if (path := path.partition(b"\0")[0]).endswith(ending):
                yield "/" + decode(path), "system"
    yield from ((os.path.join(folder, name), "system") for folder in _SYSTEM_FOLDERS)
