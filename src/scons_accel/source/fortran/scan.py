"""A quick scan of raw Fortran text. It takes every `#if` branch, so it only ever adds work."""

import re
from typing import NamedTuple

from scons_accel.source.directives import OPENACC, OPENMP
from scons_accel.source.fortran.facts import read_facts
from scons_accel.source.fortran.statements import Form

_ANY = re.IGNORECASE | re.MULTILINE
_INCLUDE = re.compile(
    r"""^[ \t]*(?:[!c*]\$[ \t]+)?(?:\#[ \t]*)?include[ \t]*['"<]([^'">\n]+)""", _ANY
)
_COMPUTED_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]+\w", re.MULTILINE)
# #define HEADER "kinds.h"  |  #if __has_include(<kinds.h>)
_MACRO_LINE = re.compile(r"^[ \t]*#[ \t]*(?:define|if|elif)\b.*", re.MULTILINE)
_FILE_NAME = re.compile(r"""["<]([\w./+ -]+\.\w+)[">]""")


class _Signs(NamedTuple):
    """Of one kind of directive."""

    words: tuple[str, ...]
    """A text that has none of these need not be searched."""
    directive: re.Pattern[str]
    library: frozenset[str]
    """The modules and the include files of its runtime."""


# Between the words of a directive: blanks, or a continuation line of either source form.
_GAP = r"[ \t]*(?:&?[ \t]*\n[ \t]*[!c*]\$omp[&+\d]?[ \t]*)?"
_SIGNS = {
    OPENACC: _Signs(
        ("$acc", "openacc"),
        re.compile(
            r"^(?:[ \t]*!|[c*])\$acc(?![a-z_])|^[ \t]*#[ \t]*define\b.*!\$acc\b"
            r"|^[ \t]*#[ \t]*(?:el)?if.*\b_OPENACC\b",
            _ANY,
        ),
        frozenset({"openacc", "openacc_kinds", "openacc_lib.h"}),
    ),
    OPENMP: _Signs(
        ("$omp", "omp_target_"),
        re.compile(
            rf"^(?:[ \t]*!|[c*]|[ \t]*#[ \t]*define\b.*!)\$omp{_GAP}"
            rf"(?:declare{_GAP}|(?:begin{_GAP})?metadirective\b.*\b)?target"
            # A call, and not the interface of one.
            r"|^(?:[ \t]*!\$ )?(?!c |\*|.*\b(?:function|subroutine)\b)[^!\n]*\bomp_target_\w+ *\(",
            _ANY,
        ),
        frozenset(),
    ),
}


def file_names(text: str) -> list[str]:
    """What may name a file in a macro's definition."""
    return _FILE_NAME.findall(text)


def includes(text: str) -> list[str]:
    """The files that it may include, with `include` or `#include`."""
    names = _INCLUDE.findall(text) if "include" in text.lower() else []
    return names + file_names("\n".join(_MACRO_LINE.findall(text))) if "#" in text else names


def has_computed_include(text: str) -> bool:
    """Whether an `#include` names its file through a macro."""
    return "#" in text and bool(_COMPUTED_INCLUDE.search(text))


def directives(text: str, form: Form) -> dict[str, int]:
    """For each kind that it has, the offset of a directive, or else of a use of the runtime."""
    lower, offsets = text.lower(), {}
    for kind, signs in _SIGNS.items():
        if not any(word in lower for word in signs.words):
            continue
        if match := signs.directive.search(text):
            offsets[kind] = match.start()
            continue
        if not signs.library:
            continue
        facts = read_facts(text, form._replace(openmp=True))
        if used := signs.library.intersection((*facts.uses, *facts.intrinsic, *includes(text))):
            match = re.search(rf"^[^!\n]*\b{re.escape(min(used))}", text, _ANY)
            offsets[kind] = match.start() if match else 0
    return offsets


def directive_line(text: str, form: Form, kind: str) -> int | None:
    offset = directives(text, form).get(kind)
    return None if offset is None else text.count("\n", 0, offset) + 1
