"""A project as its SConstruct will state it. Paths are relative to its top folder, or absolute."""

from dataclasses import dataclass, field
from typing import NamedTuple

COMPILER_VARIABLES = {"c": "CC", "c++": "CXX", "fortran": "FORTRAN"}
FLAG_VARIABLES = {
    "c": "CFLAGS",
    "c++": "CXXFLAGS",
    "cuda": "CXXFLAGS",
    "fortran": "FORTRANCOMMONFLAGS",
    "assembly": "ASFLAGS",
}


class LibraryFile(NamedTuple):
    """An entry of LIBS that is a path, not a name."""

    path: str


Value = tuple[str | LibraryFile, ...] | str | bool
Variables = dict[str, Value]
"""The construction variables that matter to one step. One that is absent may have any value."""


@dataclass(eq=False)
class Compile:
    source: str
    language: str
    settings: Variables
    object: str = ""
    """Where the old build put it."""
    summary: tuple[str, ...] = ()
    """What its command asks for, in one spelling, so that two commands can be compared."""


@dataclass(eq=False)
class Target:
    builder: str
    path: str
    compiles: list[Compile]
    settings: Variables = field(default_factory=dict)
    prebuilt: list[str] = field(default_factory=list)
    """Objects that the build does not make."""
    summary: tuple[str, ...] = ()
    """Of its link, as for a compile."""
    also_reads: list[str] = field(default_factory=list)
    """Files that its flags name, such as a version script."""


@dataclass(frozen=True)
class Copy:
    target: str
    source: str


@dataclass
class Generator:
    """Shell commands that write files, such as a table or a header."""

    targets: list[str]
    sources: list[str]
    lines: list[str]


@dataclass
class Project:
    top: str
    origin: str
    targets: list[Target] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)
    generators: list[Generator] = field(default_factory=list)
    old_build: str = ""
    """`make` or `CMake`, if the project was read from the commands of one of these."""
    build_folder: str = ""
    """If the old build keeps all that it makes out of the source folders."""
    files: dict[str, bytes] = field(default_factory=dict)
    """To be written beside the SConstruct."""

    @property
    def generated(self) -> set[str]:
        """The files that generators and copies make."""
        made = {path for generator in self.generators for path in generator.targets}
        return made | {copy.target for copy in self.copies}

    @property
    def compiles(self) -> list[Compile]:
        return list(dict.fromkeys(step for target in self.targets for step in target.compiles))


def strings(settings: Variables, name: str) -> tuple[str, ...]:
    value = settings.get(name, ())
    return tuple(word for word in value if isinstance(word, str)) if type(value) is tuple else ()
