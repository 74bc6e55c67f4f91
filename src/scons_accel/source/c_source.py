"""What a C, C++ or CUDA file includes, and which kinds of directive it seems to have.

Conditionals are not evaluated: a file is taken to do all that any of its branches does.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from scons_accel.source.directives import KINDS, OPENACC, OPENMP, OPENMP_TARGET

_INCLUDE = re.compile(r"\n[ \t]*#[ \t]*(?:include|include_next|import)\b[ \t]*(.+)")
_HEADER_NAME = re.compile(r'([<"])([^>"\n]+)[>"]')
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(?:\(([^)]*)\))?(.*)", re.MULTILINE)
_CONDITION_OR_DEFINE = re.compile(r"#[ \t]*(?:if|elif|define)\b.*[<\".].*")
# <name> or "name"; or a bare name.h, which a macro may put into quotes.
_LIKE_A_HEADER = re.compile(r'([<"])([\w./+-]+)[>"]|[ \t(]([A-Za-z_][\w/+-]*\.[A-Za-z]+)\b')
_LINE_WITH_CALL = re.compile(r"#[ \t]*(?:if|elif|define)\b.*\(.*")
_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]* | /\*.*?\*/
      | R"([^\s()\\]{0,16})\(.*?\)\1"
      | "(?:\\.|[^"\\\n])*"
      | '(?:\\.[^'\n]{0,8}|[^'\\\n])'
    """,
    re.DOTALL | re.VERBOSE,
)
# These two are slow to compile, and most projects never need them.
_OPENACC = r"""(?mx)
        ^[ \t]*\#[ \t]*pragma[ \t]+acc\b
      | ^[ \t]*\#[ \t]*include[ \t]*[<"]openacc\.h
      | ^[ \t]*\#[ \t]*(?:el)?if.*\b_OPENACC\b
      | \b_Pragma\s*\(\s*L?"\s*acc\b
      # The argument of a macro that hands it to _Pragma: PRAGMA(acc parallel loop).
      | \(\s*"?acc\s+(?:parallel|kernels|serial|loop|routine|enter|exit|update|declare|host_data
                       |atomic|wait|data\s+\w)
      | ^[ \t]*\#[ \t]*define\b.*\(\s*acc[ \t]+\w
    """
_AFTER_TARGET = r"[ \t]+(?:teams|parallel|simd|loop|data|enter|exit|update|map|device|nowait)\b"
_OPENMP = rf"""(?mx)
        ^[ \t]*\#[ \t]*pragma[ \t]+omp[ \t]+{OPENMP_TARGET}
      | \b_Pragma\s*\(\s*L?"\s*omp[ \t]+{OPENMP_TARGET}
      | \b(?:{KINDS[OPENMP].call})
      # The argument of a macro that hands it to _Pragma: PRAGMA(omp target), OMP(target teams).
      | \(\s*"?(?:omp[ \t]+{OPENMP_TARGET} | declare[ \t]+target\b | target{_AFTER_TARGET})
    """
# For each kind, quick patterns that rule most files out, and the full one. A pattern is quick if
# it starts with a plain word.
_DIRECTIVES = {
    OPENACC: ([re.compile(r"acc\b"), re.compile("_OPENACC")], _OPENACC),
    OPENMP: (
        [
            re.compile(rf"omp(?:[ \t_]+{OPENMP_TARGET}|::)"),
            re.compile(rf"target(?:{_AFTER_TARGET}|(?<=declare target))"),
        ],
        _OPENMP,
    ),
}
_PRAGMA_OR_INCLUDE = re.compile(r"[ \t]*#[ \t]*(?:pragma|include)")
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)
# As in: # 1 "inc/kinds.h" 1
LINE_MARKER = re.compile(r'^#(?:line)? *(\d+) "((?:[^"\\]|\\.)*)"', re.MULTILINE)
_TOKEN = re.compile(r'"[^"]*"|\w+|##|\S')
_MOST_EXPANSIONS = 2000
_LONGEST_EXPANSION = 64


class Include(NamedTuple):
    bracket: str
    name: str


class Facts(NamedTuple):
    includes: tuple[Include, ...] = ()
    computed: tuple[str, ...] = ()
    """What follows each `#include` that names its file through a macro."""
    directives: frozenset[str] = frozenset()
    """The kinds that it seems to have."""
    unconditional: frozenset[str] = frozenset()
    """Those of them with a `#pragma` or an `#include` that stands in no conditional."""


class Macro(NamedTuple):
    parameters: tuple[str, ...] | None
    body: str


def join_lines(text: str) -> str:
    return re.sub(r"\\[ \t]*\n", "", text)


def without_comments(text: str) -> str:
    """Each comment becomes a space. Raw strings, which may span lines, are emptied."""

    def blank(match: re.Match[str]) -> str:
        return {"/": " ", "R": '""'}.get(match[0][0], match[0])

    return _COMMENT_OR_LITERAL.sub(blank, text)


def read_facts(text: str) -> Facts:
    text = join_lines(text)
    includes, computed = read_includes(text)
    if "__has_include" in text:
        includes += probed_names(text)
    if not (likely := _likely_kinds(text)):
        return Facts(includes, computed)
    code = without_comments(text)
    kinds = frozenset(kind for kind in likely if any(_matches(code, kind)))
    return Facts(includes, computed, kinds, frozenset(k for k in kinds if _is_certain(code, k)))


def read_includes(text: str) -> tuple[tuple[Include, ...], tuple[str, ...]]:
    """The includes that name a file, and the operands of those that use a macro.

    The text must have been through `join_lines`.
    """
    includes, computed = [], []
    for operand in _INCLUDE.findall("\n" + text):
        if not operand.startswith(("<", '"')):
            operand = without_comments(operand).strip()
        if named := _HEADER_NAME.match(operand):
            includes.append(Include(named[1], named[2]))
        elif operand[:1].isidentifier():
            computed.append(operand)
    return tuple(includes), tuple(computed)


def probed_names(text: str) -> tuple[Include, ...]:
    """All that looks like a header in a condition or a macro, and so may reach `__has_include`."""
    lines = "\n".join(_CONDITION_OR_DEFINE.findall(text))
    return tuple(Include(b or '"', name or bare) for b, name, bare in _LIKE_A_HEADER.findall(lines))


def lines_with_calls(text: str) -> str:
    """The conditions and definitions in which `__has_include`, or a macro, may be called."""
    return "\n".join(_LINE_WITH_CALL.findall(text))


def computed_probes(lines: Sequence[str]) -> tuple[set[str], dict[str, list[Macro]]]:
    """The calls of `__has_include` whose operand takes macros to work out, also through wrappers.

    `lines` are from `lines_with_calls`. With the calls comes a definition of each wrapper under
    which a call of it expands to just the header's name.
    """
    wrappers = {name: [Macro(("x",), "x")] for name in ("__has_include", "__has_include_next")}
    calls, pending = set(), list(wrappers)
    for name in pending:
        for line in (each for text in lines if name in text for each in text.splitlines()):
            for call in _computed_calls(line, name) if name in line else ():
                define = _DEFINE.match(line)
                parameters = tuple(re.findall(r"\w+", define[2] or "")) if define else ()
                if define and set(parameters) & set(call.split()):
                    if define[1] not in wrappers:
                        pending.append(define[1])
                    wrappers.setdefault(define[1], []).append(Macro(parameters, call))
                else:
                    calls.add(call)
    return calls, wrappers


def _computed_calls(line: str, name: str) -> Iterator[str]:
    """Without the call that a definition begins with, and those of `<a.h>` or `"a.h"` alone."""
    define = _DEFINE.match(line)
    tokens = tuple(_TOKEN.findall(define[3] if define else line))
    for at in (at for at, token in enumerate(tokens) if token == name):
        arguments, end = _arguments(tokens, at + 1)
        is_plain = len(arguments) == 1 and _HEADER_NAME.fullmatch("".join(arguments[0]))
        if arguments and not (is_plain and not (define and define[2])):
            yield " ".join(tokens[at:end])


def embeds_files(text: str) -> bool:
    """Whether it may have the compiler or the assembler take in a file that is no header."""
    if not any(word in text for word in ("incbin", "INCBIN", "embed", ".include")):
        return False  # The search below takes twenty times as long.
    return bool(re.search(r"[.#][ \t]*(?:incbin|INCBIN|embed)\b|\.include[ \t]*\\", text))


def quoted_names(text: str) -> list[str]:
    return re.findall(r'["<](?=([\w./+ -]+)\\?[">])', text)


def _likely_kinds(text: str) -> list[str]:
    return [k for k, (quick, _) in _DIRECTIVES.items() if any(q.search(text) for q in quick)]


def _matches(code: str, kind: str) -> Iterator[re.Match[str]]:
    """Without those inside a string."""
    literals = _COMMENT_OR_LITERAL.finditer(code)
    start = end = 0
    for match in re.finditer(_DIRECTIVES[kind][1], code):
        while end <= match.start():
            literal = next(literals, None)
            start, end = literal.span() if literal else (len(code), len(code))
        if match.start() <= start:
            yield match


def _is_certain(code: str, kind: str) -> bool:
    depth = position = 0
    for match in _matches(code, kind):
        words = _CONDITIONAL.findall(code, position, match.start())
        depth, position = depth + words.count("if") - words.count("endif"), match.start()
        if depth == 0 and _PRAGMA_OR_INCLUDE.match(match[0]):
            return True
    return False


def directive_line(text: str, kind: str) -> int | None:
    """The line number of the first directive. One that is broken over lines is missed."""

    def blank(match: re.Match[str]) -> str:
        return " " + "\n" * match[0].count("\n") if match[0][0] in "/R" else match[0]

    match = next(_matches(_COMMENT_OR_LITERAL.sub(blank, text), kind), None)
    return match and match.string.count("\n", 0, match.start()) + 1


def definitions_in_flags(flags: Sequence[str]) -> str:
    """The #define lines that the -D flags among these stand for."""
    values = re.findall(r"(?:^|\0)-D\0?([^\0]+)", "\0".join(flags))
    return "".join(f"#define {value.replace('=', ' ', 1)}\n" for value in values)


def macro_table(texts: Iterable[str]) -> dict[str, list[Macro]]:
    """Every definition of each macro."""
    table = defaultdict(list)
    for text in texts:
        for define in _DEFINE.finditer(join_lines(text)):
            parameters = None if define[2] is None else tuple(re.findall(r"\w+", define[2]))
            table[define[1]].append(Macro(parameters, without_comments(define[3])))
    return table


def computed_includes(operand: str, macros: Mapping[str, Iterable[Macro]]) -> Iterator[Include]:
    """The files that `#include OPERAND` may name, trying each definition of each macro."""
    pending = [tuple(_TOKEN.findall(operand))]
    seen = set(pending)
    while pending and len(seen) < _MOST_EXPANSIONS:
        tokens = pending.pop()
        if named := _HEADER_NAME.fullmatch("".join(tokens)):
            yield Include(named[1], named[2])
        for step in _expansions(tokens, macros):
            if step not in seen and len(step) <= _LONGEST_EXPANSION:
                seen.add(step)
                pending.append(step)


def _expansions(
    tokens: tuple[str, ...], macros: Mapping[str, Iterable[Macro]]
) -> Iterator[tuple[str, ...]]:
    """Every text that expanding one macro, anywhere in `tokens`, gives."""
    for at, token in enumerate(tokens):
        for macro in macros.get(token, ()):
            if token in _TOKEN.findall(macro.body):
                continue  # A macro does not expand within itself, and no file name comes of it.
            end, values = at + 1, {}
            if macro.parameters is not None:
                arguments, end = _arguments(tokens, at + 1)
                if not arguments:
                    continue
                values = dict(zip(macro.parameters, arguments, strict=False))
            words: list[str] = []
            for word in _TOKEN.findall(macro.body):
                if word in values and words[-1:] == ["#"]:
                    words[-1] = '"' + "".join(values[word]) + '"'
                else:
                    words += values.get(word, [word])
            pasted = " ".join(words).replace(" ## ", "")
            yield (*tokens[:at], *_TOKEN.findall(pasted), *tokens[end:])


def _arguments(tokens: tuple[str, ...], start: int) -> tuple[list[list[str]], int]:
    """The arguments in the parentheses that open at `start`, and where they end."""
    arguments: list[list[str]] = [[]]
    depth = 0
    for at, token in enumerate(tokens[start:], start):
        depth += (token == "(") - (token == ")")
        if depth == 0:
            return (arguments if token == ")" and at > start else []), at + 1
        if depth == 1 and token == ",":
            arguments.append([])
        elif at > start:
            arguments[-1].append(token)
    return [], start
