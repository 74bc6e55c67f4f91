"""Python text for values. It keeps a project's words as they are through Python, SCons and sh."""

import re
from collections.abc import Sequence

from scons_accel.convert.model import LibraryFile, Value, Variables

_WIDTH = 100
_ORDER = """CC CXX FORTRAN LINK NVCC SOURCE_LANGUAGE GPU_ARCHS CUDA_RDC CUDA_LTO CUDA_RUNTIME
    ACC_TARGET CPPPATH CPPDEFINES CCFLAGS CFLAGS CXXFLAGS NVCCFLAGS FORTRANCOMMONFLAGS FORTRANMODDIR
    ASFLAGS ACCFLAGS NVCCLINKFLAGS LINKFLAGS LIBPATH RPATH LIBS LIBPREFIX SHLIBPREFIX SHLIBVERSION
    SONAME""".split()
_PATHS = ("CPPPATH", "LIBPATH", "RPATH")
# What to write where one step must not have the environment's value.
_STOCK = {"CC": "gcc", "CXX": "g++", "FORTRAN": "gfortran", "LINK": "$SMARTLINK"}


def text(word: str) -> str:
    """A string literal. SCons would expand a single `$`, so it is doubled."""
    return repr(word.replace("$", "$$"))


def path(name: str) -> str:
    """To SCons, a leading `#` is the top folder."""
    return text(f"./{name}" if name.startswith("#") else name)


def _argument(word: str) -> str:
    """SCons hands a word to the shell as it is, or in double quotes if it has a blank."""
    special = r'[\\"$`]' if re.search(r"\s", word) else r"""[\\"'$`;&|<>()*?\[\]{}#~!]"""
    return text(re.sub(special, r"\\\g<0>", word))


def _value(name: str, value: Value) -> str | list[str]:
    if isinstance(value, bool):
        return repr(value)
    if isinstance(value, str):
        return text(value) if value else repr(_STOCK.get(name, ""))
    items = []
    for item in value:
        if isinstance(item, LibraryFile):
            items.append(f"File({path(item.path)})")
        else:
            items.append(path(item) if name in _PATHS else _argument(item))
    return items


def call(start: str, arguments: Sequence[str | list[str]], settings: Variables) -> str:
    """A call on one line if it fits, and else with one argument a line."""
    named = [("", argument) for argument in arguments]
    named += [(f"{n}=", _value(n, settings[n])) for n in sorted(settings, key=_ORDER.index)]
    parts = [
        label + (value if isinstance(value, str) else f"[{', '.join(value)}]")
        for label, value in named
    ]
    if len(line := f"{start}({', '.join(parts)})") <= _WIDTH:
        return line
    lines = [f"{start}("]
    for part, (label, value) in zip(parts, named, strict=True):
        if len(part) + 5 <= _WIDTH or isinstance(value, str):
            lines.append(f"    {part},")
            continue
        lines += [f"    {label}[", " " * 7]
        for item in value:
            if len(lines[-1]) + len(item) + 2 > _WIDTH and lines[-1].strip():
                lines.append(" " * 7)
            lines[-1] += f" {item},"
        lines.append("    ],")
    return "\n".join([*lines, ")"])
