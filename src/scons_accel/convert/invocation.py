"""One compiler command, read into its files and its flags of each kind."""

import os
import re

from scons_accel.convert import drivers, gpu_words
from scons_accel.convert.drivers import Driver
from scons_accel.convert.link_words import LIBRARY_FILE, LinkWords
from scons_accel.convert.paths import Paths, is_implied_folder
from scons_accel.convert.recipes import Command

_WITH_VALUE = """-o -x -I -D -U -L -l -J -module -isystem -iquote -idirafter -include -imacros -MF
    -MT -MQ -Xlinker -u -e -Xclang -Xpreprocessor -Xassembler -mllvm --param -h -z -T
    -target --sysroot""".split()
_JOINED = re.compile(r"(-[IDULlJ]|-isystem|-iquote|-x(?=c|f)|-o(?!pen))(.+)", re.DOTALL)
_WITH_PATH = ("-isystem", "-iquote", "-idirafter", "-include", "-imacros")
_NEEDLESS = ("-MD", "-MMD", "-MP", "-MF", "-MT", "-MQ", "-m64", "-pipe")
_SWITCHES = ("-c", "-shared", "-M", "-MM", "-E", "-S", "-r", "--version")
_LINK_ONLY = re.compile(
    r"-(static.*|shared-lib.*|rdynamic|(no-)?pie|[suezT]|fuse-ld=.*|\S+libs|nostartfiles)"
)
# Of the -f and -m flags, those that the link needs too. With -flto it needs them all.
_ALSO_AT_LINK = re.compile(
    r"-(fi?openmp.*|mp(=.*)?|fsanitize.*|f(no-)?lto.*|fprofile.*|m32|mcmodel=.*|Ofast|ffast-math"
    r"|funsafe-math-optimizations|fuse-linker-plugin|fcoarray.*|fsycl.*|mkl.*)"
)
_COMPILE_ONLY = re.compile(
    r"-([DUWfmgO].*|w|i(system|quote|dirafter|nclude|macros)|-?std=.*|pedantic.*|ansi|-param"
    r"|X(clang|preprocessor|assembler)|cpp|M(?!cuda).*|[ri][48]|c99|c11)"
)
_X_LANGUAGES = {"cu": "cuda", "none": ""}

Flag = tuple[str, ...]
"""With its value, if that is a word of its own."""


class Invocation:
    def __init__(self, command: Command, driver: Driver, path: Paths, notes: list[str]) -> None:
        self.driver, self.path, self.notes = driver, path, notes
        self.gpu, self.link = gpu_words.Gpu(), LinkWords(path)
        self.runs_nvhpc = driver.runs_nvhpc
        self.output = self.language = self.module_folder = ""
        self.files: list[str] = []
        self.switches: set[str] = set()
        self.defines: list[str] = []
        self.include_folders: list[str] = []
        self.library_folders: list[str] = []
        self._flags: list[Flag] = []
        words = command.words[1:]
        if driver.family == "nvcc":
            words = gpu_words.from_nvcc(words, command.folder, self.gpu)
            self.gpu.nvcc_flags = list(map(path.in_flag, self.gpu.nvcc_flags))
        self._read(gpu_words.from_host(words, self.gpu, driver, nvhpc=self.runs_nvhpc))
        self._explain(command.program)

    @property
    def compile_flags(self) -> list[Flag]:
        return [flag for flag in self._flags if not _LINK_ONLY.fullmatch(flag[0])]

    @property
    def link_flags(self) -> list[Flag]:
        """Those for the driver. A flag that is not known is kept."""
        has_lto = any(flag[0].startswith("-flto") for flag in self._flags)
        return [
            flag
            for flag in self._flags
            if _LINK_ONLY.fullmatch(flag[0])
            or _ALSO_AT_LINK.fullmatch(flag[0])
            or not _COMPILE_ONLY.fullmatch(flag[0])
            or (has_lto and flag[0].startswith(("-O", "-f", "-m", "-g")))
        ]

    @property
    def system_folders(self) -> list[str]:
        return [flag[1] for flag in self._flags if flag[0] == "-isystem"]

    def default_output(self, name: str) -> str:
        return self.output or self.path(os.path.join(self.gpu.output_folder, name))

    def host_compiler(self) -> str:
        """nvcc's, as a value for CXX."""
        named = self.gpu.host_compiler
        host = drivers.identify(os.path.join(named, "g++") if os.path.isdir(named) else named)
        if named and not (host and host.installed):
            self.notes.append(f"-ccbin {named} is not installed, and is left out.")
        chosen = host.setting if host else ""
        return re.sub(r"gcc(?=[-\d.]*$)", "g++", chosen)

    def _read(self, words: list[str]) -> None:
        remaining = iter(words)
        for word in remaining:
            name, value = word, None
            if word in _WITH_VALUE:
                value = next(remaining, "")
            elif joined := _JOINED.fullmatch(word):
                name, value = joined[1], joined[2]
            if name in _NEEDLESS:
                continue
            if value is not None:
                self._option(name, value)
            elif name in _SWITCHES:
                self.switches.add(name)
            elif name.startswith("-Wl,"):
                self.link.add_arguments(name.split(",")[1:])
            elif LIBRARY_FILE.fullmatch(word):
                self.link.add_file(word)
            elif not word.startswith(("-", "@")):
                self.files.append(word)
            else:
                self._flag(self.path.in_flag(word))

    def _flag(self, *words: str) -> None:
        """Of `-O2 -O0 -O2` the last counts, so an earlier twin goes."""
        if words in self._flags and not words[0].startswith(("-X", "-mllvm")):
            if words[0] in _WITH_PATH:
                return
            self._flags.remove(words)
        self._flags.append(words)

    def _option(self, name: str, value: str) -> None:
        if name == "-o":
            self.output = self.path(value)
        elif name == "-x":
            self.language = _X_LANGUAGES.get(value, value)
        elif name in ("-D", "-U"):
            self._macro(name, value)
        elif name in ("-I", "-L"):
            self._folder(name, value)
        elif name == "-l":
            self.link.add_name(value)
        elif name == "-Xlinker":
            self.link.add_arguments([value])
        elif name in ("-J", "-module"):
            self.module_folder = self.path(value)
        elif name in ("-include", "-imacros"):  # The file may be on the include path.
            is_here = os.path.isfile(os.path.join(self.path.folder, value))
            self._flag(name, self.path(value) if is_here or os.path.isabs(value) else value)
        elif name in _WITH_PATH:
            if not is_implied_folder(value):
                self._flag(name, self.path(value))
        else:
            self._flag(name, self.path.in_flag(value))

    def _macro(self, option: str, value: str) -> None:
        """The last word on a macro counts. SCons puts CPPDEFINES after the flags."""
        name = value.partition("=")[0]
        self.defines = [define for define in self.defines if define.partition("=")[0] != name]
        self._flags = [
            f for f in self._flags if f[0].partition("=")[0] not in (f"-D{name}", f"-U{name}")
        ]
        if option == "-D" and "$" not in value:  # SCons would expand it twice in CPPDEFINES.
            self.defines.append(value)
        else:
            self._flag(option + value)

    def _folder(self, option: str, folder: str) -> None:
        path = self.path(folder)
        if option == "-I" and path == "/include":
            self.notes.append(
                "-I/include, from a variable that is not set, is left out. The CUDA toolkit needs"
                " none; for another library, run init again with NAME=FOLDER."
            )
        if is_implied_folder(path):
            return
        if os.path.isabs(path) and not os.path.isdir(path):
            if re.search(r"(?i)/cuda[^/]*/", path):
                self.notes.append(f"{path} does not exist here, and is left out.")
                return
            self.notes.append(f"{option}{path} names a folder that does not exist here.")
        folders = self.include_folders if option == "-I" else self.library_folders
        if path not in folders:
            folders.append(path)

    def _explain(self, name: str) -> None:
        if not self.driver.installed and self.driver.family != "nvcc":
            then = "Load its module before you build."
            if not self.driver.setting:
                then = (
                    "The SConstruct uses the compilers that it finds, with flags that GCC takes."
                    f" To keep {name}, load its module and run init again."
                )
            self.notes.append(f"{name} is not installed. {then}")
        for flag in self.gpu.lost:
            why = ""
            if re.search("managed|unified", flag):
                why = ": with GCC, an array whose extent a region does not show needs a data clause"
            self.notes.append(f"{flag} is left out{why}.")
