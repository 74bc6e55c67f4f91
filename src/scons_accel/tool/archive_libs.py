"""The libraries that a target's environment names. An archive records them nowhere else."""

from collections.abc import Iterable

from SCons.Scanner import FindPathDirs
from SCons.Util import flatten

from scons_accel.source.link_line import find_library
from scons_accel.tool import settings
from scons_accel.tool.types import Env, Node
from scons_accel.toolchain.cuda import libraries


def is_built_archive(node: Node) -> bool:
    return getattr(node, "name", "").endswith(".a") and node.has_builder()


def libpath(library: Node) -> list[Node]:
    """LIBPATH as the script that declared the library meant it."""
    return list(FindPathDirs("LIBPATH")(library.env, getattr(library, "cwd", None), [library]))


def own_library(entry: str | Node, user: Node) -> Node | None:
    """The library of this build that an entry of `user`'s LIBS means."""
    nodes: list[Node | None]
    if isinstance(entry, str):
        files = (f"lib{entry}.so", f"lib{entry}.a")
        nodes = [folder.entries.get(name) for folder in libpath(user) for name in files]
    else:
        nodes = [entry]
    built = (_behind_link(node) for node in nodes if node is not None)
    return next((node for node in built if node.has_builder()), None)


def _behind_link(node: Node) -> Node:
    """libk.so is only a side effect of libk.so.1.2."""
    neighbours = list(node.dir.entries.values())  # Other threads of the build may add to them.
    versioned = (n for n in neighbours if n.name.startswith(f"{node.name}."))
    return next((n for n in versioned if getattr(n.attributes, "shliblinks", None)), node)


def with_gpu_libraries(env: Env, inputs: Iterable[Node]) -> Env:
    """With the GPU libraries of this build's archives. The link's own choice of `_static` wins."""
    names: list[str] = []
    folders: list[Node] = []
    for archive in filter(is_built_archive, inputs):
        for name in filter(libraries.known, settings.lib_names(archive.env)):
            if _stem(name) not in map(_stem, [*settings.lib_names(env), *names]):
                names.append(name)
                folders += [f for f in libpath(archive) if find_library(name, [f.abspath])][:1]
    if not names:
        return env
    return env.Override(
        {
            "LIBS": [*settings.lib_entries(env), *names],
            "LIBPATH": [*flatten(env.get("LIBPATH") or []), *folders],
        }
    )


def _stem(name: str) -> str:
    return name.partition("_static")[0]
