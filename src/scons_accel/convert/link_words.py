"""The words of a command that are for the linker, with the libraries in their order."""

import os
import re
from dataclasses import dataclass, field

from scons_accel.convert.model import LibraryFile
from scons_accel.convert.paths import Paths, is_implied_folder
from scons_accel.source.link_line import library_name
from scons_accel.toolchain.cuda import libraries

LIBRARY_FILE = re.compile(r"[^-].*\.(a|so[.\d]*)")
# These change how the libraries after them are read.
_POSITIONAL = re.compile(
    r"--?((no-)?(whole-archive|as-needed|copy-dt-needed-entries)|(start|end)-group|(push|pop)-state"
    r"|B(static|dynamic)|d[ny]|static)|-[()]"
)
_WITH_VALUE = re.compile(r"(--?rpath|-R|--?soname|-h)(?:=(.*))?")
_TAKES_NEXT = re.compile(r"--?(z|u|e|T|undefined|exclude-libs|rpath-link|just-symbols|wrap)")
# CMake names these by their paths, which differ between machines.
_OF_THE_SYSTEM = ("cuda", "nvidia-ml", "rt", "pthread", "dl")
_IMPLIED = ("cudart", "cudart_static", "cudadevrt")


@dataclass
class LinkWords:
    path: Paths
    libraries: list[str | LibraryFile] = field(default_factory=list)
    """As LIBS has them: names, files, and the `-Wl,` flags that stand between them."""
    flags: list[str] = field(default_factory=list)
    rpath: list[str] = field(default_factory=list)
    soname: str = ""
    has_shared_runtime: bool = False
    _pending: str = ""
    """An option whose value is the linker's next argument."""

    def add_name(self, name: str) -> None:
        self.has_shared_runtime |= name == "cudart"
        if name not in _IMPLIED:
            self.libraries.append(name)

    def add_file(self, word: str) -> None:
        """The tool finds NVIDIA's libraries by name, in whichever toolkit builds."""
        name, folder = library_name(word), os.path.dirname(word)
        is_systems = name in _OF_THE_SYSTEM and os.path.isabs(folder)
        if is_systems or (libraries.known(name) and is_implied_folder(folder)):
            self.add_name(name)
        else:
            self.libraries.append(LibraryFile(self.path(word)))

    def add_arguments(self, arguments: list[str]) -> None:
        """Those of one `-Wl,` or `-Xlinker`."""
        rest = []
        for argument in arguments:
            option, self._pending = self._pending, ""
            if valued := None if option else _WITH_VALUE.fullmatch(argument):
                option, argument = valued[1], valued[2]
            if argument is None:
                self._pending = option
            elif option.endswith(("rpath", "-R")):
                self.rpath += filter(None, argument.split(":"))
            elif option.endswith(("soname", "-h")):
                self.soname = argument
            elif option or _TAKES_NEXT.fullmatch(argument):
                self._pending = "" if option else argument
                rest.append(self.path.in_flag(argument))
            elif _POSITIONAL.fullmatch(argument):
                self.libraries.append(f"-Wl,{argument}")
            elif argument.startswith("-l") and len(argument) > 2:
                self.add_name(argument[2:])
            elif LIBRARY_FILE.fullmatch(argument):
                self.add_file(argument)
            elif not argument.startswith("--dependency-file="):
                rest.append(self.path.in_flag(argument))
        if any("," in argument for argument in rest):
            self.flags += [word for argument in rest for word in ("-Xlinker", argument)]
        elif rest:
            self.flags.append(",".join(["-Wl", *rest]))
