"""Finding out which headers a compile read on a node, whose system may have other releases."""

from collections.abc import Mapping, Sequence

from scons_accel.inputs.compiler import CompilerCommand, depfile_flags, files_read
from scons_accel.source.flags import flag_values
from scons_accel.source.suffixes import C_FAMILY, language_of
from scons_accel.toolchain.host import identify, programs_in

_PREPROCESSED = {"cpp-output", "c++-cpp-output"}


def can_be_listed(argv: Sequence[str], source: str) -> bool:
    return language_of(source) in C_FAMILY and _PREPROCESSED.isdisjoint(argv)


def with_depfile(
    argv: Sequence[str], environ: Mapping[str, str], source: str, depfile: str
) -> list[str]:
    """The command, made to write `depfile` if it can. That spares `read` a preprocessor run."""
    at = argv.index("-o")
    return [*argv[:at], *depfile_flags(_command(argv, environ, source), depfile), *argv[at:]]


def read(argv: Sequence[str], environ: Mapping[str, str], source: str) -> list[str]:
    """For a command that has succeeded."""
    depfiles = flag_values(argv, "-MF") if "-MD" in argv else []
    return files_read(_command(argv, environ, source), source, depfiles[-1] if depfiles else "")


def _command(argv: Sequence[str], environ: Mapping[str, str], source: str) -> CompilerCommand:
    words, language = [word for word in argv if word != source], language_of(source) or ""
    compiler = identify(programs_in(words), "c" if language == "c" else "c++", environ)
    return CompilerCommand(words, environ, language, compiler)
