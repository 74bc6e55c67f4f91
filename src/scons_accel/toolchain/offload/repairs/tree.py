"""As much of a C, C++ or Fortran function as the repairs need, in one form for all three."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from scons_accel.toolchain.offload.remarks import Remark
from scons_accel.toolchain.offload.repairs.directive import DATA, LEVELS, MAPPING, Directive, Place

NUMBERS = ("integer", "real", "complex", "logical")


class Type(NamedTuple):
    kind: str = "unknown"
    """One of NUMBERS, `pointer`, `array`, `struct` or `unknown`."""
    size: int = 0
    name: str = ""
    """As the compiler spells it."""

    @property
    def has_elements(self) -> bool:
        """It is a pointer of which a section can be written, and so none to void."""
        return self.kind == "pointer" and not self.name.removeprefix("const ").startswith("void *")


UNKNOWN = Type()


@dataclass(eq=False)
class Variable:
    name: str
    type: Type = UNKNOWN
    is_local: bool = False
    """Only statements of this function that name it can read it or write it."""
    is_result: bool = False
    """The caller is meant to see what is written to it."""
    is_reference: bool = False
    """In C++; in Fortran, an `associate` name for a number that is a variable."""
    is_constant: bool = False
    """A name for a value, which a data clause cannot list."""
    storage: Literal["own", "target", "restrict", "parameter", "any", "cray"] = "any"
    """Where its elements are. `own`: no other name reaches them. `target`: in the variable itself,
    where a pointer may reach them. `parameter`: wherever the caller's pointer leads. `cray`: behind
    a Cray pointer, which may lead even to what is `own`."""

    @property
    def is_scalar(self) -> bool:
        return self.type.kind in (*NUMBERS, "pointer")


@dataclass(frozen=True)
class Expression:
    """`operator` is one of these, or else the operator or math function as C spells it:

    | `name`, `constant` | `value` is the Variable; or the integer, or the text of another number |
    | `=`                | The target and the value, also for `+=` and `++` |
    | `[]`               | The array or pointer, and its subscripts |
    | `.`, `.pointer`    | The structure. `value` is the member; the second is a Fortran pointer |
    | `convert`          | To `type` |
    | `clause`           | The variables that a directive reads |
    | `unknown`          | A call or any other form. It may do anything with its operands |
    """

    operator: str
    operands: tuple[Expression, ...] = ()
    value: Variable | int | str | None = None
    type: Type = field(default=UNKNOWN, compare=False)
    text: str = field(default="", compare=False)
    """In C and C++, how to write it."""

    @property
    def variable(self) -> Variable | None:
        return self.value if isinstance(self.value, Variable) else None

    def walk(self) -> Iterator[Expression]:
        pending = [self]
        while pending:
            yield (expression := pending.pop())
            pending += reversed(expression.operands)

    @property
    def is_pure(self) -> bool:
        return all(part.operator not in ("=", "unknown") for part in self.walk())


def name_of(variable: Variable) -> Expression:
    return Expression("name", (), variable, variable.type, variable.name)


def integer(value: int) -> Expression:
    return Expression("constant", (), value, Type("integer"), str(value))


def reading(variables: Iterable[Variable]) -> Statement:
    """For the expressions in a directive's clauses."""
    return Evaluate([Expression("clause", (*map(name_of, variables),))])


def by_value(argument: Expression) -> Expression:
    """What is called cannot change it."""
    if argument.type.kind not in (*NUMBERS, "unknown"):
        return argument
    return Expression("convert", (argument,), None, argument.type)


def operation(operator: str, operands: Sequence[Expression], text: str = "") -> Expression:
    """An operator on numbers. Its type keeps a name only if its variables all have that type."""
    kinds = {operand.type.kind for operand in operands}
    if operator in ("<", "<=", ">", ">=", "==", "!=", "!", "&&", "||"):
        if kinds <= {*NUMBERS, "pointer"}:
            return Expression(operator, (*operands,), None, _TRUTH, text)
        return Expression("unknown", (*map(by_value, operands),), None, _TRUTH, text)
    values = operands[1:] if operator == "?:" else operands
    if not {value.type.kind for value in values} <= {*NUMBERS}:
        may_set = operator == ">>"  # As in `std::cin >> n`.
        return Expression(
            "unknown", (*(operands if may_set else map(by_value, operands)),), text=text
        )
    kind = max((value.type.kind for value in values), key=_WIDTH.index)
    types = {value.type for value in values if value.operator != "constant"}
    is_exact = len(types) == 1 and (only := types.pop()).kind == kind and only.size >= 4
    return Expression(operator, (*operands,), None, only if is_exact else Type(kind), text)


_TRUTH = Type("logical")
_WIDTH = ("logical", "integer", "real", "complex")


@dataclass(eq=False)
class Statement:
    """The class itself stands for an unknown one, whose blocks may run in any order, or not."""

    expressions: Sequence[Expression] = ()
    blocks: Sequence[Sequence[Statement]] = ()
    place: Place | None = None
    """Known for the statements of a region before which a directive could go. It is empty if no
    directive could follow."""

    def walk(self) -> Iterator[Statement]:
        yield self
        for block in self.blocks:
            yield from walk(block)


def walk(block: Sequence[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield from statement.walk()


def expressions_in(block: Sequence[Statement]) -> Iterator[Expression]:
    for statement in walk(block):
        for expression in statement.expressions:
            yield from expression.walk()


@dataclass(eq=False)
class Evaluate(Statement):
    is_atomic: bool = False


@dataclass(eq=False, kw_only=True)
class Declare(Statement):
    variable: Variable


class If(Statement):
    """One expression and two blocks."""


class Repeat(Statement):
    """A loop that does not count: one block, which runs while the expressions hold."""


class Label(Statement):
    pass


@dataclass(eq=False, kw_only=True)
class Jump(Statement):
    kind: Literal["continue", "break", "return", "goto"]


@dataclass(eq=False, kw_only=True)
class Loop(Statement):
    """It counts from its first expression to its second, both included."""

    variable: Variable
    step: int
    """0 if it is not a constant. It is then the third expression."""
    declares: bool = False
    """The variable does not outlive the loop."""
    directive: Directive | None = None
    end: Directive | None = None
    """Fortran's optional `end loop`."""

    @property
    def body(self) -> Sequence[Statement]:
        return self.blocks[0]

    def listed(self, *clauses: str) -> set[str]:
        return self.directive.variables(*clauses) if self.directive else set()

    @property
    def sole_inner(self) -> Loop | None:
        """The loop that is its whole body."""
        return self.body[0] if len(self.body) == 1 and isinstance(self.body[0], Loop) else None


@dataclass(eq=False, kw_only=True)
class Region(Statement):
    """A compute construct, or an outermost `loop` of a routine. For a combined construct and in a
    routine, its loop has the same directive."""

    directive: Directive
    around: Sequence[Directive] = ()
    """The data constructs that enclose it."""
    end: Directive | None = None
    """Fortran's end directive."""
    needs_overlap_test: bool = False
    """Its loops were made parallel on the condition that its arrays do not overlap."""

    @property
    def body(self) -> Sequence[Statement]:
        return self.blocks[0]

    @property
    def is_in_routine(self) -> bool:
        return self.directive.name == "loop"

    def listed(self, *clauses: str) -> set[str]:
        """The variables that such clauses name, here or on a data construct around it."""
        return {
            name for each in (self.directive, *self.around) for name in each.variables(*clauses)
        }


def directed_loops(block: Sequence[Statement]) -> Iterator[tuple[Loop, Directive]]:
    """The outermost of the loops that have a directive."""
    for statement in block:
        if isinstance(statement, Loop) and statement.directive:
            yield statement, statement.directive
        else:
            for inner in statement.blocks:
                yield from directed_loops(inner)


class Listed(NamedTuple):
    """What a C or C++ clause names without a section; for a section of rows, one row."""

    type: Type
    extent: str = ""
    """For a parameter that is declared as an array, its first dimension."""


@dataclass
class Unit:
    """One source file with all that it includes."""

    directives: list[Directive]
    functions: list[Sequence[Statement]]
    """The bodies of those that hold a region."""
    listed: dict[tuple[Directive, str], Listed] = field(default_factory=dict)
    is_fortran: bool = False
    repairs: list[Remark] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    errors: list[Remark] = field(default_factory=list)

    @functools.cached_property
    def mapped_names(self) -> set[str]:
        """The variables that one of the user's directives puts on the GPU whole."""
        clauses = (clause for each in self.directives for clause in each.written[1])
        return {item for it in clauses if it.name in (*MAPPING, "device") for item in it.items}

    @functools.cached_property
    def declared_names(self) -> set[str]:
        """Those that a `declare` directive lists."""
        declares = (each for each in self.directives if each.name == "declare")
        return {
            name for each in declares for name in each.variables(*DATA, "device_resident", "link")
        }

    @functools.cached_property
    def routine_levels(self) -> set[str]:
        """The levels of parallelism that any of its routines may use."""
        routines = (each for each in self.directives if each.name == "routine")
        return {clause.name for each in routines for clause in each.find(*LEVELS)}

    def may_be_on_device(self, variable: Variable) -> bool:
        return not variable.is_constant and (
            not variable.is_local or variable.name in self.mapped_names
        )

    def insert(self, name: str, place: Place) -> Directive:
        self.directives.append(Directive(name, [], place))
        return self.directives[-1]

    def repaired(self, directive: Directive, text: str) -> None:
        self.repairs.append(Remark(*directive.place[:2], text))

    def remark(self, directive: Directive, text: str, *, warning: bool) -> None:
        self.remarks.append(Remark(*directive.place[:2], text, warning))

    def unreadable(self, directive: Directive) -> None:
        text = "this region has a form that cannot be checked, so it needs all of its clauses."
        self.remark(directive, text, warning=True)

    def refuse(self, directive: Directive, text: str) -> None:
        self.errors.append(Remark(*directive.place[:2], text))
