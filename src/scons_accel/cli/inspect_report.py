"""`scons-accel inspect` for the report, --gpu and --against, as text or JSON."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import BinaryIO

from scons_accel import lazy
from scons_accel.arch import Arch, parse_arch, split_words
from scons_accel.binary import schema
from scons_accel.binary.compat import Verdict, judge
from scons_accel.binary.diff import COUNTS, SPILLS, Diff, check_comparable, compare, parse_threshold
from scons_accel.binary.image import Image
from scons_accel.binary.kernel import Kernel
from scons_accel.binary.libraries import linkage
from scons_accel.binary.reader import Binary, read
from scons_accel.binary.report import write_diff, write_report, write_verdict
from scons_accel.binary.selection import OBJECT, TEMPLATE, Selection
from scons_accel.binary.span import encode, printable
from scons_accel.binary.table import Page
from scons_accel.cli import inspect_options
from scons_accel.errors import AccelError
from scons_accel.system.messages import has_colours


class Reporter:
    def __init__(
        self, options: Namespace, selection: Selection, out: BinaryIO, environ: Mapping[str, str]
    ) -> None:
        self._options, self._out, self._environ = options, out, environ
        self._limit = inspect_options.limit(options.limit)
        self._threads = inspect_options.threads(options.threads)
        self._gpus = _gpus(split_words(options.gpu), inspect_options.driver(options.driver))
        self._limits = parse_threshold(split_words(options.threshold))
        spills = options.spills or selection.sort == SPILLS or SPILLS in self._limits
        self._selection = selection._replace(spills=spills, threads=self._threads)
        self._totals = split_words(options.totals)
        for word in self._totals:
            inspect_options.choice("--totals", [word], (TEMPLATE, OBJECT))
        self._old = read(options.against[-1]) if options.against else None
        when = inspect_options.choice("--color", options.color, ("auto", "always", "never"))
        is_able = out.isatty() and has_colours(sys.stdout)
        self._colour = when == "always" or (when != "never" and is_able)
        self._documents: list[schema.Data] = []
        self._gap = b""

    def show(self, binary: Binary) -> bool | None:
        """Whether the answer is yes; None if that cannot be told."""
        verdicts = [judge(binary, gpu, driver) for gpu, driver in self._gpus]
        diff = None
        if self._old:
            for compared in (self._old, binary):
                check_comparable(compared)
            old, new = map(self._selection.kernels, (self._old, binary))
            self._check_threshold_applies(binary, new)
            diff = compare(old, new, self._limits)
        if self._options.json:
            self._documents.append(self._data(binary, verdicts, diff))
        else:
            self._out.write(self._gap + encode(str(self._page(binary, verdicts, diff))))
            self._out.flush()
            self._gap = b"\n"
        answers = [verdict.runs for verdict in verdicts]
        if False in answers or (diff and diff.over):
            return False
        return None if None in answers or (diff and diff.undecided) else True

    def _check_threshold_applies(self, binary: Binary, kernels: list[tuple[Image, Kernel]]) -> None:
        """A gate that has nothing to measure would pass, whatever became of the kernels."""
        if self._limits.keys() - set(COUNTS) and all(k.size is None for _, k in kernels):
            is_narrowed = self._selection.patterns or self._selection.archs
            raise AccelError(
                f"Cannot tell what grew: {printable(binary.path)} has no machine code for"
                f" {'the chosen kernels and architectures' if is_narrowed else 'any kernel'}.",
                f"To see what it has: scons-accel inspect {printable(binary.path)}",
            )

    def finish(self) -> None:
        """JSON is one document: an object for one file, and a list for several."""
        if self._documents:
            whole = self._documents if len(self._options.files) > 1 else self._documents[0]
            text = json.dumps(whole, indent=2 if self._out.isatty() else None)
            self._out.write(f"{text}\n".encode())

    def _data(self, binary: Binary, verdicts: list[Verdict], diff: Diff | None) -> schema.Data:
        libraries = linkage(binary, self._environ)
        data = schema.file_data(
            binary, libraries, self._selection, self._threads, self._options.short_names
        )
        if self._totals:
            data["totals"] = {
                by: schema.totals_data(binary, self._selection, by) for by in self._totals
            }
        if verdicts:
            data["verdicts"] = [schema.verdict_data(verdict) for verdict in verdicts]
        if self._old and diff:
            data["diff"] = schema.diff_data(self._old, diff)
        return data

    def _page(self, binary: Binary, verdicts: list[Verdict], diff: Diff | None) -> Page:
        width = os.get_terminal_size(self._out.fileno()).columns if self._out.isatty() else None
        page = Page(self._colour, width, self._options.short_names)
        for verdict in verdicts:
            write_verdict(page, binary, verdict, self._limit)
        if self._old and diff:
            write_diff(page, self._old, binary, diff, self._limit)
        elif not verdicts:
            libraries = linkage(binary, self._environ)
            write_report(
                page, binary, libraries, self._selection, self._limit, self._threads, self._totals
            )
        return page


def _gpus(words: list[str], driver: int | None) -> list[tuple[Arch, int | None]]:
    """Each GPU asked about, with its driver's branch where that is known."""
    gpus: list[tuple[Arch, int | None]] = []
    for word in words:
        if word.lower() == "native":
            archs = lazy.gpus.native_archs()
            here = driver or inspect_options.driver([lazy.gpus.known_gpus()[0].driver])
            gpus += [(arch, here) for arch in archs]
        else:
            gpus.append((parse_arch(word), driver))
    return list(dict.fromkeys(gpus))
