"""From gfortran's own tree of a file to the tree of `tree.py`.

`-fdump-fortran-original` has resolved every name, but gives no line numbers. So it is asked for a
copy in which numbered `stop` statements stand for the directives and for lines.

    STOP 'acc 3'
    STOP 'line 41'
    DO solve:i=1 (- solve:n 1) 1
      ASSIGN solve:a(solve:i) 0_8
    END DO
"""

import dataclasses
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator

from scons_accel.toolchain.offload.repairs import fortran_symbols, tree
from scons_accel.toolchain.offload.repairs.directive import COMPUTE, Directive
from scons_accel.toolchain.offload.repairs.flow import flow_of
from scons_accel.toolchain.offload.repairs.fortran_expressions import Expressions
from scons_accel.toolchain.offload.repairs.fortran_symbols import Symbols
from scons_accel.toolchain.offload.repairs.fortran_text import FortranText
from scons_accel.toolchain.offload.repairs.tree import Expression, Statement, Unit

_PROCEDURE = re.compile(r"^( *)procedure name = .*$", re.MULTILINE)
_MARK = re.compile(r"STOP '((?:acc|line) \d+)'")
_STRING = re.compile(r"'(?:[^'\n]|'')*'")
# The dump leaves out the line break before some of these.
_ENDING = re.compile(r"\s+(?=END ?(?:DO|IF|SELECT|WHERE|FORALL|BLOCK|ASSOCIATE)\b)")
_LINE = re.compile(r"(\d*)\s*(.*)")
_DO = re.compile(r"DO\s+(\d*)\s*(?:(WHILE|CONCURRENT)|(\S+?)=)(.*)")
_DECLARATION = re.compile(r"[a-z]|Array spec|Formal |Equivalence|Generic |Procedure |Operator |\(")
_MAY_JUMP = re.compile(r"^GOTO|^IF .*\d, \d+, \d+$|\b(?:ERR|END|EOR)=|\*\d")
#     ASSOCIATE  first = solve:x(1) next = (+ solve:k 1)
_NAME_FOR_VARIABLE = re.compile(r"([\w$]+) = [\w$@.]+:")
_CLOSERS = ("END", "ELSE", "CASE", "CONTAINS", "Namespace")
_REGION_ENDS = [f"end {name}" for name in COMPUTE]
_CONTAINERS = ("SELECT", "WHERE", "FORALL")


class _Mismatch(Exception):
    """The dump is not laid out as expected."""


def read(source: FortranText, dump: Callable[[str], str]) -> Unit:
    """`dump` gives `-fdump-fortran-original` of a text."""
    unit = Unit(list(source.directives), [], is_fortran=True)
    regions = [each for each in unit.directives if each.construct in COMPUTE]
    loops = [each for each in unit.directives if each.name == "loop" and unit.routine_levels]
    if not regions and not loops:
        return unit
    text = dump(source.marked())
    components, hosts = fortran_symbols.components(text), list[tuple[int, Symbols]]()
    pieces = _PROCEDURE.split(text)
    for indent, piece in zip(pieces[1::2], pieces[2::2], strict=True):
        hosts = [host for host in hosts if host[0] < len(indent)]
        symbols = Symbols(hosts[-1][1] if hosts else None)
        hosts.append((len(indent), symbols))
        declarations, _, code = piece.partition("code:")
        for line in declarations.split("\n"):
            symbols.read(line.strip())
        if not _MARK.search(code):
            for name in set(re.findall(r":([a-z][\w$]*)", code)):
                symbols.find(name)
            continue
        try:
            body = _Procedure(source, symbols, components, code, loops).read()
        except _Mismatch:
            continue
        is_program = re.search(r"attributes: \(PROGRAM", declarations)
        # A routine can save no variable.
        is_routine = any(isinstance(it, tree.Region) and it.is_in_routine for it in tree.walk(body))
        for variable in () if is_program or is_routine else flow_of(body).exposed & symbols.saved:
            variable.is_local = False
        unit.functions.append(body)
    statements = (it for body in unit.functions for it in tree.walk(body))
    seen = {each.directive for each in statements if isinstance(each, tree.Region | tree.Loop)}
    for directive in [it for it in regions if it not in seen] or loops:
        if directive not in seen:
            unit.unreadable(directive)
    return unit


class _Procedure:
    def __init__(
        self,
        source: FortranText,
        symbols: Symbols,
        components: dict[str, fortran_symbols.Declared],
        code: str,
        loops: Collection[Directive],
    ) -> None:
        """`loops` are the directives to check even outside a compute construct."""
        self._loops = loops
        self._source, self._symbols, self._components = source, symbols, components
        self._lines = deque(_lines(code))
        jumps = (text for _, text in self._lines if _MAY_JUMP.search(text))
        self._targets = {number for text in jumps for number in re.findall(r"\d+", text)}
        self._around: list[Directive] = []
        self._is_in_region = False
        self._is_writing = False
        self._closed = ""
        """The label of the statement that was just read."""

    @property
    def _expressions(self) -> Expressions:
        return Expressions(self._symbols, self._components)

    def read(self) -> list[Statement]:
        body = self._block()
        if self._lines and not self._lines[0][1].startswith(("CONTAINS", "Namespace")):
            raise _Mismatch
        return body

    def _peek(self) -> str:
        return self._lines[0][1] if self._lines else "END"

    def _next_directive(self) -> Directive | None:
        mark = re.fullmatch(r"@acc (\d+)", self._peek())
        return self._source.directives[int(mark[1])] if mark else None

    def _take(self, *starts: str) -> str:
        if not self._lines or not self._peek().startswith(starts):
            raise _Mismatch
        self._closed, text = self._lines.popleft()
        return text

    def _next_line(self) -> int | None:
        """Where the next statement or directive starts, if that is known."""
        if directive := self._next_directive():
            return directive.place.start
        return int(self._peek().split()[1]) if self._peek().startswith("@line") else None

    def _line_mark(self) -> int | None:
        return int(self._take("").split()[1]) if self._peek().startswith("@line") else None

    def _is_at_an_end(self) -> bool:
        directive = self._next_directive()
        is_closer = self._peek().startswith(_CLOSERS) and not self._peek().startswith("ENDFILE")
        return is_closer or bool(directive and directive.name in _REGION_ENDS)

    def _block(self, until_label: str = "") -> list[Statement]:
        statements: list[Statement] = []
        is_last = False
        while not is_last:
            start = self._next_line()
            self._line_mark()
            if self._is_at_an_end():
                break
            statements += [tree.Label()] if self._lines[0][0] in self._targets else []
            own = self._statement()
            is_last = bool(until_label) and self._closed == until_label
            if self._is_in_region and start is not None and len(own) == 1:
                end = None if is_last else self._next_line()
                own[0].place = self._source.place(start, end or start)
            statements += own
        return statements

    def _statement(self) -> list[Statement]:
        self._line_mark()
        if directive := self._next_directive():
            self._take("")
            return self._directed(directive)
        text = self._take("")
        word, _, rest = text.partition(" ")
        if word == "ASSIGN" and len(sides := self._expressions.read(rest)) == 2:
            target, value = sides  # gfortran has converted the value to the target's type.
            if value.operator != "convert":
                value = dataclasses.replace(value, type=target.type)
            return [tree.Evaluate([Expression("=", (target, value), None, target.type)])]
        if do := _DO.fullmatch(text):
            return [self._do(do)]
        if word == "IF" and not re.search(r"\d, \d+, \d+$", rest):
            return [self._if(rest)]
        if word in ("BLOCK", "ASSOCIATE"):
            return self._scoped(rest)
        if word in _CONTAINERS:
            blocks = [self._block()]
            while self._peek().startswith(("CASE", "ELSE")):
                rest += self._take("")
                blocks.append(self._block())
            self._take(f"END {word}")
            return [Statement([self._expressions.unknown(rest)], blocks)]
        if word in ("CYCLE", "EXIT") and not self._symbols.has_construct_names:
            return [tree.Jump(kind="continue" if word == "CYCLE" else "break")]
        if word in ("CYCLE", "EXIT"):  # The dump does not say of which loop.
            return [Statement((), [[tree.Jump(kind="goto")], [tree.Jump(kind="break")]])]
        if word in ("NOP", "CONTINUE"):
            return []
        unknown = [self._expressions.unknown(rest)]
        self._is_writing = word == "WRITE" or (self._is_writing and word != "DT_END")
        if word == "TRANSFER" and self._is_writing:
            unknown = [Expression("unknown", (*map(tree.by_value, unknown[0].operands),))]
        if word in ("RETURN", "GOTO"):
            return [tree.Jump(unknown, kind="return" if word == "RETURN" else "goto")]
        may_jump = _MAY_JUMP.search(text)
        return [
            Statement(unknown, [[tree.Jump(kind="goto")]]) if may_jump else tree.Evaluate(unknown)
        ]

    def _if(self, condition: str) -> Statement:
        test, then = self._expressions.read(condition)[:1], self._block()
        if self._peek().startswith("ELSE IF "):
            return tree.If(test, [then, [self._if(self._take("ELSE").removeprefix("ELSE IF "))]])
        otherwise = self._block() if self._peek() == "ELSE" and self._take("ELSE") else []
        self._take("ENDIF", "END IF")
        return tree.If(test, [then, otherwise])

    def _scoped(self, selectors: str) -> list[Statement]:
        selected = self._expressions.unknown(selectors)
        for selector in selected.operands:
            variables = filter(None, (part.variable for part in selector.walk()))
            for at, variable in enumerate(variables):
                if at == 0 or not variable.is_scalar:  # The others are its subscripts.
                    Symbols.has_alias(variable)
        symbols = self._symbols = Symbols(self._symbols, is_block=True)
        while _DECLARATION.match(self._peek()):
            symbols.read(self._take(""))
        for variable in map(symbols.find, _NAME_FOR_VARIABLE.findall(selectors)):
            variable.is_reference = variable.is_scalar
        names = symbols.variables.values()
        own = [tree.Declare(variable=it) for it in names if it.is_local or it.is_reference]
        body = self._block()
        self._take("END BLOCK", "END ASSOCIATE")
        self._symbols = symbols.outer or symbols
        return [*own, *([tree.Evaluate([selected])] if selected.operands else []), *body]

    def _do(self, do: re.Match[str]) -> Statement:
        label, form, index, rest = do.groups()
        controls = self._expressions.read(f"{index or ''} {rest}")
        body = self._block(label)
        if not label:
            self._take("END DO")
        variable = controls[0].variable if not form and len(controls) == 4 else None
        if not variable or variable.type.kind != "integer":
            tests = controls if form == "WHILE" else [Expression("unknown", (*controls,))]
            return tree.Repeat(tests, [body])
        step = controls[3].value if isinstance(controls[3].value, int) else 0
        return tree.Loop(controls[1 : 3 if step else 4], [body], variable=variable, step=step)

    def _directed(self, directive: Directive) -> list[Statement]:
        names = (self._symbols.known(name) for name in directive.names_read())
        reads = tree.reading(filter(None, names))
        if directive.construct in COMPUTE:
            return [reads, self._region(directive)]
        if directive.name == "loop" and self._is_in_region:
            return [self._loop(directive)]
        if directive in self._loops:
            return [reads, self._region(directive)]
        if directive.name == "atomic":
            body = self._statement()
            if directive.find("capture"):
                body += self._statement()
            return [tree.Evaluate(each.expressions, is_atomic=True) for each in body]
        if directive.name == "data":
            self._around.append(directive)
        elif directive.name == "end data":
            self._around = self._around[:-1]
        return [] if directive.name.startswith("end") else [reads]

    def _loop(self, directive: Directive) -> Statement:
        body = self._statement()
        if len(body) != 1 or not isinstance(loop := body[0], tree.Loop):
            raise _Mismatch
        loop.directive, loop.place = directive, directive.place.before
        loop.end = self._end("end loop")
        return loop

    def _end(self, *names: str) -> Directive | None:
        directive = self._next_directive()
        return directive if directive and directive.name in names and self._take("") else None

    def _region(self, directive: Directive) -> Statement:
        self._is_in_region = True
        body = [self._loop(directive)] if directive.is_loop else self._block()
        self._is_in_region = False
        end = self._end(f"end {directive.name}", f"end {directive.construct}")
        if not end and not directive.is_loop:
            raise _Mismatch
        around = [*self._around]
        return tree.Region((), [body], directive.place, directive=directive, around=around, end=end)


def _lines(code: str) -> Iterator[tuple[str, str]]:
    """Each statement's label and text."""
    for line in _MARK.sub(r"@\1", code).split("\n"):
        is_symbol = line.lstrip().startswith("symtree:")
        for part in [line] if is_symbol else _ENDING.split(_STRING.sub("''", line)):
            if (match := _LINE.fullmatch(part.strip())) and match[2] and match[2][0] != "!":
                yield match[1], match[2]
