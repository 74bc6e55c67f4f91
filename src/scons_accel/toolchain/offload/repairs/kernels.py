"""Splitting a `kernels` region, which GCC would run on one thread, into `parallel loop` regions.

As with NVIDIA's compilers, the host runs the branches and the serial loops around the nests, and
what only sets its own scalars. Any other statement stays in a kernels region of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

from scons_accel.toolchain.offload.repairs import tree
from scons_accel.toolchain.offload.repairs.accesses import accesses_in, jumps_out_of
from scons_accel.toolchain.offload.repairs.directive import COPYING, DATA, LEVELS, Clause, Directive
from scons_accel.toolchain.offload.repairs.flow import Liveness, flow_of
from scons_accel.toolchain.offload.repairs.nest import Nest
from scons_accel.toolchain.offload.repairs.tree import Loop, Region, Statement, Unit


class Outcome(NamedTuple):
    regions: list[Region]
    obstacles: dict[Region, str]
    """For those that are still kernels regions, why their loops could not be made parallel."""


class _Part(NamedTuple):
    statement: Statement
    nest: Nest | None
    """None if it stays serial."""


def make_parallel(region: Region, unit: Unit, liveness: Liveness) -> Outcome:
    splitter = _Splitter(region, unit, liveness)
    parts = splitter.parts(region.body)
    if not any(part.nest for part in parts):
        return Outcome([region], {region: splitter.obstacle_in(region)})
    is_whole = list(region.body) == [parts[0].statement]
    if not is_whole and (problem := _obstacle_to_splitting(region, parts, liveness)):
        return Outcome([region], {region: problem})
    inherited, around = _dissolve(region, is_whole=is_whole)
    within = {each for part in parts for each in part.statement.walk()}
    for loop in tree.walk(region.body):
        if isinstance(loop, Loop) and loop.directive and loop not in within:
            for directive in filter(None, (loop.directive, loop.end)):
                directive.name = ""  # The host runs the loop.
    outcome = Outcome([], {})
    for statement, nest in parts:
        assert statement.place
        if nest:
            part = nest.make_parallel(inherited, around)
        else:
            directive = unit.insert("kernels", statement.place.before)
            directive.clauses = [*inherited]
            part = Region((), [[statement]], statement.place, directive=directive, around=around)
            if unit.is_fortran:
                after = statement.place._replace(start=statement.place.end)
                part.end = unit.insert("end kernels", after)
            outcome.obstacles[part] = splitter.obstacle_in(statement)
        liveness.same_as(part, statement)
        outcome.regions.append(part)
    return outcome


class _Splitter:
    def __init__(self, region: Region, unit: Unit, liveness: Liveness) -> None:
        self._region, self._unit, self._liveness = region, unit, liveness
        self._obstacles: dict[Statement, str] = {}

    def obstacle_in(self, statement: Statement) -> str:
        return next(filter(None, map(self._obstacles.get, statement.walk())), "")

    def parts(self, block: Sequence[Statement]) -> list[_Part]:
        """The statements that are for the GPU."""
        return [part for statement in block for part in self._parts_of(statement)]

    def _parts_of(self, statement: Statement) -> list[_Part]:
        if isinstance(statement, Loop):
            nest = Nest(statement, self._region, self._unit, self._liveness)
            self._obstacles[statement] = nest.obstacle(statement)
            if not self._obstacles[statement]:
                return [_Part(statement, nest)]
        if self._is_for_the_host(statement):
            inner = [part for block in statement.blocks for part in self.parts(block)]
            if not inner or any(part.nest for part in inner):
                return inner
        return [_Part(statement, None)]

    def _is_for_the_host(self, statement: Statement) -> bool:
        """Whether its own expressions, apart from its blocks, use only the host's scalars."""
        if type(statement) is Statement or getattr(statement, "is_atomic", False):
            return False
        for part in (part for expression in statement.expressions for part in expression.walk()):
            if part.operator in ("unknown", "[]") or part.type.kind not in tree.NUMBERS:
                return False
        own = flow_of([tree.Evaluate(statement.expressions)])
        written = [*own.written]
        if isinstance(statement, Loop | tree.Declare):
            written.append(statement.variable)
        named = self._unit.mapped_names | self._unit.declared_names
        if any(each.name in named for each in own.read):
            return False
        if any(self._unit.may_be_on_device(each) or not each.is_scalar for each in written):
            return False
        return self._may_repeat(statement) if isinstance(statement, Loop | tree.Repeat) else True

    def _may_repeat(self, loop: Statement) -> bool:
        """Its nests must not copy their arrays again in each iteration."""
        region, directive = self._region, loop.directive if isinstance(loop, Loop) else None
        if directive and (directive is region.directive or directive.find("private", "reduction")):
            return False
        arrays = {access.root for access in accesses_in([loop])} - flow_of([loop]).declared
        is_present = Clause("default", "present") in region.directive.clauses
        return is_present or {array.name for array in arrays} <= region.listed(*DATA)


def _obstacle_to_splitting(region: Region, parts: Sequence[_Part], liveness: Liveness) -> str:
    for statement in (part.statement for part in parts if not part.nest):
        is_alone = statement.place and statement.place.end > statement.place.start
        if not is_alone or isinstance(statement, tree.Declare) or jumps_out_of([statement]):
            return "it has a declaration, a jump or a shared line between its loops"
    if region.directive.find("wait") and region.directive.find(*COPYING):
        return "it must wait before it copies the data that its loops share"
    if region.directive.find("async"):
        sets_a_scalar = any(
            variable.is_scalar and liveness.is_read_after(statement, variable)
            for statement, _ in parts
            for variable in flow_of([statement]).outer_written
        )
        if sets_a_scalar or region.directive.find(*COPYING):
            return "it is async, and its loops share copied data or a scalar"
    return ""


def _dissolve(region: Region, *, is_whole: bool) -> tuple[list[Clause], Sequence[Directive]]:
    """Gives the clauses for each part, and the data constructs around those."""
    directive = region.directive
    if directive.is_loop:
        if region.end:
            region.end.name = "end parallel loop"
        return [], region.around
    clauses = [each for each in directive.clauses if each != Clause("default", "none")]
    keeps_data = not is_whole and bool(directive.find(*DATA))
    directive.clauses = directive.find(*DATA, "if") if keeps_data else []
    directive.name = "data" if keeps_data else ""
    if region.end:
        region.end.name = "end data" if keeps_data else ""
    if not keeps_data:
        return clauses, region.around
    inherited = [each for each in clauses if each.name not in DATA or each.name == "deviceptr"]
    return inherited, [*region.around, directive]


def map_scalars(region: Region, unit: Unit) -> None:
    """For a part of a kernels region, the scalars that the file puts on the GPU.

    A parallel region would use the host's copy, and GCC's kernels region fails if there is another.
    """
    flow, directive = flow_of(region.body), region.directive
    named = region.listed(*DATA, "private", "reduction")
    for variable in flow.read | flow.written:
        is_outer_number = variable.type.kind in tree.NUMBERS and variable not in flow.declared
        is_written = not flow.leaves_alone([variable])
        # Where the test finds an overlap, the host must follow a reference, and not copy its value.
        may_overlap = region.needs_overlap_test and variable.is_reference
        is_mapped = (
            may_overlap or variable.name in unit.mapped_names
        ) and variable.name not in named
        if is_outer_number and is_mapped and not (is_written and directive.construct == "parallel"):
            clause = directive.add("copy" if is_written else "copyin", variable.name)
            unit.repaired(directive, f"added {clause}")


def pass_arguments_by_value(region: Region, unit: Unit, liveness: Liveness) -> None:
    """Make a Fortran kernels region `serial`, if it has scalar arguments that it only reads.

    GCC would copy each to the GPU and back, which crashes on a constant, and on `call f(n, n)`.
    """
    flow, directive = flow_of(region.body), region.directive
    listed = region.listed(*DATA)
    numbers = [
        variable
        for variable in flow.read | flow.written
        if variable.type.kind in tree.NUMBERS and variable.name not in listed
        if variable not in flow.declared
    ]
    unchanged = flow.leaves_alone(numbers)
    if not any(variable.is_result for variable in unchanged):
        return
    directive.name = directive.name.replace("kernels", "serial")
    directive.remove("num_gangs", "num_workers", "vector_length")
    if region.end:
        region.end.name = f"end {directive.name}"
    for loop in tree.walk(region.body):
        if isinstance(loop, Loop) and loop.directive:
            loop.directive.remove(*LEVELS, "auto", "independent", "seq")
            loop.directive.add("seq")
    results = [
        it for it in numbers if it not in unchanged and liveness.may_be_read_after(region, it)
    ]
    if results := [each for each in results if each.name not in directive.variables("private")]:
        directive.add("copy", ",".join(each.name for each in results))
    unit.repaired(directive, "made this kernels region serial, to pass its arguments by value")
