"""The commands that read a file for the repairs, and that compile its repaired copy."""

import os
import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from scons_accel import lazy
from scons_accel.source.flags import NAMES_OUTPUT
from scons_accel.system.files import read_text
from scons_accel.system.messages import show
from scons_accel.system.process import ask
from scons_accel.toolchain.fortran.options import Options
from scons_accel.toolchain.offload.family import CompileStep, CudaHostText
from scons_accel.toolchain.offload.repairs import fortran_reader, guard
from scons_accel.toolchain.offload.repairs.directive import Directive
from scons_accel.toolchain.offload.repairs.fortran_text import FortranText
from scons_accel.toolchain.offload.repairs.patch import Edit
from scons_accel.toolchain.offload.repairs.preprocessed import Preprocessed
from scons_accel.toolchain.offload.repairs.repair import Repaired
from scons_accel.toolchain.offload.repairs.tree import Unit

_SILENT = ("-w", f"2>{os.devnull}")
# With -O, GCC folds a `const` variable in C as it does in C++.
_FOR_TYPES = ("-fsyntax-only", "-Wno-fatal-errors", "-fmax-errors=0", "-O1")
_LONGEST_DUMP = 600
_DEPENDENCY_FILE = r"-M(?:M?D|P|[FTQ].*)"
# The preprocessor has done what these ask.
_OF_THE_PREPROCESSOR = rf"{_DEPENDENCY_FILE}|-finput-charset=.*|-cpp"


class _Copy:
    def __init__(self, step: CompileStep) -> None:
        self._step = step
        self._log = Path(step.scratch, "log")

    def _preprocess(self) -> bytes:
        """Empty if that fails. It also writes any dependency file that the command asks for."""
        step, output = self._step, Path(self._step.scratch, "preprocessed")
        words = _without(step.words, r"-o.*|-P|-CC?")
        if {"-MD", "-MMD"} & {*words}:  # Their defaults come from -o.
            defaults = {"-MF": f"{os.path.splitext(step.target)[0]}.d", "-MQ": step.target}
            for flag, value in defaults.items():
                if not any(
                    word.startswith(("-MT", flag) if flag == "-MQ" else flag) for word in words
                ):
                    words += [flag, shlex.quote(value)]
        status = step.ask([*words, "-E", "-o", _word(output), f"2>{_word(self._log)}"])
        return b"" if status else output.read_bytes()

    def _with_source(self, name: str, text: bytes, before: Sequence[str]) -> list[str]:
        step, path = self._step, Path(self._step.scratch, name)
        path.write_bytes(text)
        words = step.words.copy()
        words[step.source_at : step.source_at + 1] = [*before, _word(path)]
        return _without(words, _OF_THE_PREPROCESSOR)

    def _show_log(self) -> None:
        show(read_text(self._log) if self._log.exists() else "")


class CCopy(_Copy):
    def read(self) -> Unit:
        self._text = Preprocessed(self._preprocess())
        if not self._text.directives:
            return Unit([], [])
        return lazy.c_reader.read(self._text, is_c=self._step.language == "c", dump=self._dump)

    def _words(self, text: bytes) -> list[str]:
        kind = "cpp-output" if self._step.language == "c" else "c++-cpp-output"
        return self._with_source(os.path.basename(self._step.source), text, ["-x", kind])

    def _dump(self, text: bytes) -> tuple[str, bool]:
        dump = Path(self._step.scratch, "dump")
        asked = [*_FOR_TYPES, shlex.quote(f"-fdump-tree-original={dump}")]
        status = self._step.ask([*self._words(text), *asked, *_SILENT])
        return read_text(dump) if dump.exists() else "", bool(status)

    def words_for(self, repaired: Repaired) -> list[str] | None:
        """None if the file is to be compiled as it is."""
        guards = [each for data in repaired.data if (each := guard.guard(data, repaired.unit))]
        if not any(each.is_changed for each in repaired.unit.directives):
            return None
        self._show_log()
        words = self._words(self._text.repaired(repaired.unit.directives, guards))
        # Without its comments and macros, clean code may draw warnings.
        if any(word.startswith(("-Werror", "-pedantic-errors")) for word in words):
            original = _without(self._step.words, _DEPENDENCY_FILE)
            if self._step.ask([*original, "-fsyntax-only", f"2>{os.devnull}"]) == 0:
                words = _without(words, r"-Werror.*|-pedantic-errors")
        return [*words, "-Wno-implicit-fallthrough"]

    def edit(self, directive: Directive) -> Edit:
        return _edit(directive)._replace(before=self._text.word_at(directive.place.start))


def read_cuda(host: CudaHostText) -> Unit:
    """GCC rejects the launches of kernels, and still gives the types in the rest of the text."""

    def dump(text: bytes) -> tuple[str, bool]:
        with tempfile.TemporaryDirectory(prefix="scons-accel-") as folder:
            source, output = Path(folder, "host.ii"), Path(folder, "dump")
            source.write_bytes(text)
            asked = [*_FOR_TYPES, "-w", f"-fdump-tree-original={output}", str(source)]
            status = ask([*host.compiler, *asked], host.environ, timeout=_LONGEST_DUMP).status
            return read_text(output) if output.exists() else "", bool(status)

    return lazy.c_reader.read(Preprocessed(os.fsencode(host.text)), is_c=False, dump=dump)


class FortranCopy(_Copy):
    def __init__(self, step: CompileStep, options: Options) -> None:
        super().__init__(step)
        self._options = options

    def read(self) -> Unit:
        path, options = self._source_path(), self._options
        text = os.fsdecode(self._preprocess()) if options.preprocessed else read_text(path)
        self._text = FortranText(text, path, options.form, [os.path.dirname(path), *options.search])
        return fortran_reader.read(self._text, self._dump)

    def _source_path(self) -> str:
        return "".join(shlex.split(self._step.words[self._step.source_at]))

    def _words(self, text: str) -> list[str]:
        """Modules and included files are still looked for beside the source first."""
        path = self._source_path()
        words = self._with_source(os.path.basename(path), os.fsencode(text), [])
        first = next(
            (at for at, it in enumerate(words) if it.lstrip("'\"")[:2] == "-I"), len(words)
        )
        words.insert(first, shlex.quote(f"-I{os.path.dirname(path) or '.'}"))
        return [*words, "-nocpp", "-fpreprocessed"]

    def _dump(self, text: str) -> str:
        dump = Path(self._step.scratch, "dump")
        asked = ["-fsyntax-only", "-fdump-fortran-original", f">{_word(dump)}"]
        return "" if self._step.ask([*self._words(text), *asked, *_SILENT]) else read_text(dump)

    def words_for(self, repaired: Repaired) -> list[str] | None:
        if not any(each.is_changed for each in repaired.unit.directives):
            return None
        self._show_log()
        return self._words(self._text.repaired(repaired.unit.directives))

    def edit(self, directive: Directive) -> Edit:
        return _edit(directive)._replace(form=self._options.form)


def _edit(directive: Directive) -> Edit:
    name, clauses = directive.written
    file, line = directive.place[:2]
    return Edit(file, line, directive.name, (*directive.clauses,), (*clauses,) if name else None)


def _without(words: Sequence[str], pattern: str) -> list[str]:
    """Also drops the value that follows such a flag."""
    kept, remaining = [], iter(words)
    for word in remaining:
        if not re.fullmatch(pattern, word.strip("'\"")):
            kept.append(word)
        elif word in NAMES_OUTPUT:
            next(remaining, None)
    return kept


def _word(path: Path) -> str:
    return shlex.quote(str(path))
