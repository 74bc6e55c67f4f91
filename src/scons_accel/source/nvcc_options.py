"""Reading nvcc's command line as nvcc does, options files included.

A test of a word's prefix goes wrong here: `-Ofc` is no `-O`, `-lineinfo` is no `-l`, and in
`-Xptxas -O1` the second word is no option at all.
"""

import itertools
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from scons_accel.errors import AccelError

FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")

# The options of `nvcc --help` as long:short, and the three -X options that it leaves out.
_SWITCHES = """
    cuda cubin fatbin ptx optix-ir ltoir preprocess:E generate-dependencies:M
    generate-nonsystem-dependencies:MM generate-dependencies-with-compile:MD
    generate-nonsystem-dependencies-with-compile:MMD generate-dependency-targets:MP compile:c
    device-c:dc device-w:dw device-link:dlink link lib run objdir-as-tempdir:objtemp
    allow-unsupported-compiler use-local-env force-cl-env-setup profile:pg debug:g device-debug:G
    generate-line-info:lineinfo dlink-time-opt:dlto lto gen-opt-lto no-exceptions:noeh shared
    no-host-device-initializer-list:nohdinitlist no-host-device-move-forward:nohdmoveforward
    expt-relaxed-constexpr extended-lambda expt-extended-lambda m64
    forward-unknown-to-host-compiler forward-unknown-to-host-linker forward-unknown-opts
    dont-use-profile:noprof dryrun verbose:v fdevice-syntax-only keep save-temps
    clean-targets:clean no-device-link:nodlink use_fast_math extra-device-vectorization
    disable-warnings:w keep-device-functions source-in-ptx:src-in-ptx restrict Wreorder
    Wdefault-stream-launch Wmissing-launch-bounds Wext-lambda-captures-this
    Wno-deprecated-declarations Wno-deprecated-gpu-targets resource-usage:res-usage
    extensible-whole-program:ewp no-compress compile-as-tools-patch:astoolspatch
    list-gpu-code:code-ls list-gpu-arch:arch-ls display-error-number:err-no
    no-display-error-number:no-err-no augment-host-linker-script:aug-hls relocatable-link:r
    relocatable-ptx:reloc-ptx jobserver help:h version:V
"""
_WITH_ONE_VALUE = """
    dependency-output:MF output-file:o output-directory:odir compiler-bindir:ccbin
    archiver-binary:arbin cudart cudadevrt libdevice-directory:ldir target-directory:target-dir
    optimize:O Ofast-compile:Ofc dopt ftemplate-backtrace-limit ftemplate-depth x std machine:m
    static-global-template-stub device-entity-has-hidden-visibility threads:t split-compile
    split-compile-extended fdevice-time-trace keep-dir time input-drive-prefix:idp
    dependency-drive-prefix:ddp drive-prefix:dp dependency-target-name:MT gpu-architecture:arch
    relocatable-device-code:rdc maxrregcount ftz prec-div prec-sqrt fmad default-stream qpp-config
    host-linker-script:hls brief-diagnostics:brief-diag jump-table-density:jtd
    device-stack-protector compress-mode frandom-seed sanitize
"""
_WITH_LIST = """
    pre-include:include library:l define-macro:D undefine-macro:U include-path:I
    system-include:isystem library-path:L optimization-info:opt-info compiler-options:Xcompiler
    linker-options:Xlinker archive-options:Xarchive ptxas-options:Xptxas nvlink-options:Xnvlink
    run-args gpu-code:code generate-code:gencode entries:e Werror diag-error diag-suppress
    diag-warn options-file:optf cudafe-options:Xcudafe cicc-options:Xcicc fatbin-options:Xfatbin
"""


def _spellings(table: str) -> dict[str, str]:
    """The long name for each way to write an option."""
    spellings = {}
    for entry in table.split():
        long, _, short = entry.partition(":")
        spellings[f"--{long}"] = spellings[f"-{short or long}"] = long
    return spellings


_LISTS = _spellings(_WITH_LIST)
_VALUED = _spellings(_WITH_ONE_VALUE) | _LISTS
_KNOWN = _spellings(_SWITCHES) | _VALUED | {"--host-relocatable-link": "relocatable-link"}
_JOINED = ("-D", "-U", "-I", "-L", "-l", "-O", "-t", "-m")  # As in -O3 and -Iinclude.
# Only double quotes and backslashes quote. There are no comments.
_WORD = re.compile(r'(?:\\.|"(?:\\.|[^"\\])*"|[^ \t\r\n])+', re.DOTALL)
_LIST_ITEM = re.compile(r'(?:\\.|"(?:\\.|[^"\\])*"|[^,])+', re.DOTALL)


class Option(NamedTuple):
    name: str
    """The long name without its dashes. Empty for an input file or an unknown option."""
    values: tuple[str, ...]
    """A list is split at its commas. A switch has none."""
    words: tuple[str, ...]
    """As it was written."""


class Options(NamedTuple):
    given: tuple[Option, ...]
    """In order, with the contents of each options file in its place."""
    files: tuple[str, ...]
    """The options files that were read or looked for."""

    @property
    def words(self) -> list[str]:
        """A command line that means the same and names no options file that could be read."""
        return [word for option in self.given for word in option.words]

    def has(self, *names: str) -> bool:
        return any(option.name in names for option in self.given)

    def values(self, name: str) -> list[str]:
        return [value for option in self.given if option.name == name for value in option.values]

    def last(self, name: str) -> str | None:
        """Of an option that takes one value, nvcc obeys the last."""
        values = self.values(name)
        return values[-1] if values else None


def read_options(words: Iterable[str], folder: str = "") -> Options:
    """`folder` is where nvcc runs. Options files count from there, nested ones too.

    What nvcc would refuse, such as a missing options file, is kept for nvcc to report.
    """
    files: list[str] = []

    def expand(words: Iterable[str], reading: tuple[str, ...]) -> Iterator[Option]:
        for option in parse_options(words):
            if option.name != "options-file" or not option.values:
                yield option
                continue
            for name in (value.replace('"', "") for value in option.values):
                path = os.path.join(folder, name)
                if path in reading:
                    raise AccelError(
                        f"The options file {name} includes itself.",
                        f"Take the --options-file that names it out of {reading[-1]}.",
                    )
                files.append(path)
                try:
                    with open(path, "rb") as file:
                        text = os.fsdecode(file.read())
                except OSError:
                    yield Option(option.name, (name,), (f"--options-file={escaped(name)}",))
                else:
                    if text.startswith("\ufeff"):
                        raise AccelError(
                            f"The options file {name} begins with a byte order mark, which nvcc"
                            " takes for a part of its first option.",
                            f"Remove the mark: sed -i '1s/^\\xef\\xbb\\xbf//' {shlex.quote(path)}",
                        )
                    yield from expand(_file_words(text), (*reading, path))

    given = tuple(expand(words, ()))
    return Options(given, tuple(dict.fromkeys(files)))


def default_output(source: str, suffix: str = "o") -> str:
    """Without -o, nvcc writes to the working folder."""
    return f"{os.path.splitext(os.path.basename(source))[0]}.{suffix}"


def output_file(options: Options, source: str) -> str:
    """Of a command that makes an object, a fat binary, a cubin or PTX of one source."""
    suffix = next((mode for mode in ("ptx", "cubin", "fatbin") if options.has(mode)), "o")
    return options.last("output-file") or default_output(source, suffix)


def with_flag_variables(words: Iterable[str], environ: Mapping[str, str]) -> list[str]:
    """The words between those of FLAG_VARIABLES, where quotes group a word and stay in it."""
    before, after = (_WORD.findall(environ.get(name, "")) for name in FLAG_VARIABLES)
    return [*before, *words, *after]


def escaped(value: str) -> str:
    """One item of an option that takes a list."""
    return re.sub(r'([\\,"])', r"\\\1", value)


def _unescaped(text: str) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", text)


def _file_words(text: str) -> list[str]:
    """nvcc takes one level of backslashes off each word, and then the quotes that are bare."""
    return [re.sub(r'(?<!\\)"', "", _unescaped(word)) for word in _WORD.findall(text)]


def parse_options(words: Iterable[str]) -> Iterator[Option]:
    """Unlike `read_options`, this opens no options file."""
    remaining = iter(words)
    for word in remaining:
        spelling, _, value = word.partition("=")
        written: tuple[str, ...] = (word,)
        if word in _VALUED:
            written = word, *itertools.islice(remaining, 1)
            value = "".join(written[1:])
        elif spelling not in _KNOWN and word.startswith(_JOINED):
            spelling, value = word[:2], word[2:]
        if spelling in _LISTS:
            values = tuple(map(_unescaped, _LIST_ITEM.findall(value)))
        else:
            values = (value,) if value and spelling in _VALUED else ()
        yield Option(_KNOWN.get(spelling, ""), values, written)
