"""All the repairs of one file, in their order.

Reductions come before bounds: a region that ran on the host for want of bounds was right, and on
the GPU it would be wrong without them.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from scons_accel.toolchain.offload.remarks import Remark
from scons_accel.toolchain.offload.repairs import clauses, kernels, pointers, scalars, tree
from scons_accel.toolchain.offload.repairs.directive import Directive
from scons_accel.toolchain.offload.repairs.flow import Liveness
from scons_accel.toolchain.offload.repairs.patch import Edit, Group
from scons_accel.toolchain.offload.repairs.pointers import Data
from scons_accel.toolchain.offload.repairs.tree import Region, Unit

_NEEDS_TEST = (
    "it needs a run-time test for overlap. If there is none, declare the pointers restrict"
)


class Repaired(NamedTuple):
    unit: Unit
    groups: list[tuple[list[Directive], str]]
    """The directives of each region as it was written, and why a patch may not have them."""
    vital: list[Remark]
    """The repairs without which a loop would silently give a wrong result."""
    data: list[Data]
    """Of each C or C++ region."""
    serial: dict[Region, str]
    """The regions with loops that were not made parallel, each with why."""


def repair(unit: Unit) -> Repaired:
    """Changes the unit's directives, and adds to its remarks."""
    repaired = Repaired(unit, [], [], [], {})
    if any(directive.is_malformed for directive in unit.directives):
        return repaired
    clauses.repair_clauses(unit)
    tiles = len(unit.repairs)
    clauses.collapse_tiles(unit)
    repaired.vital.extend(unit.repairs[tiles:])
    for body in unit.functions:
        regions, earlier = (
            [it for it in tree.walk(body) if isinstance(it, Region)],
            len(unit.repairs),
        )
        for region in regions:
            scalars.drop_unset_privates(region, unit)
        repaired.vital.extend(unit.repairs[earlier:])
        liveness = Liveness(body)
        for region in regions:
            _repair_region(region, liveness, repaired)
    return repaired


def _repair_region(written: Region, liveness: Liveness, repaired: Repaired) -> None:
    unit, known = repaired.unit, len(repaired.unit.directives)
    if written.end and written.end.name != f"end {written.directive.name}":
        unit.repaired(written.end, f"read {written.end} as end {written.directive.name}")
        written.end.name = f"end {written.directive.name}"
    regions, obstacles = [written], dict[Region, str]()
    if written.is_in_routine:  # Its data is the caller's concern.
        regions, earlier = [], len(unit.repairs)
        scalars.repair_scalars(written, unit, liveness)
        repaired.vital.extend(unit.repairs[earlier:])
    if is_kernels := written.directive.construct == "kernels":
        regions, obstacles = kernels.make_parallel(written, unit, liveness)
    for region in regions:
        if reason := _why_serial(region, obstacles.get(region, "")):
            repaired.serial[region] = reason
        if is_kernels:
            kernels.map_scalars(region, unit)
        if region.directive.construct != "kernels":
            earlier = len(unit.repairs)
            scalars.repair_scalars(region, unit, liveness)
            repaired.vital.extend(() if is_kernels else unit.repairs[earlier:])
        elif unit.is_fortran:
            kernels.pass_arguments_by_value(region, unit, liveness)
        if unit.is_fortran:
            scalars.refuse_associate_names(region, unit)
        else:
            repaired.data.append(pointers.supply_bounds(region, unit))
    constructs = (each for each in written.walk() if isinstance(each, Region | tree.Loop))
    own = [*(it for each in constructs for it in (each.directive, each.end) if it)]
    needs_test = any(region.needs_overlap_test for region in regions)
    directives = list(dict.fromkeys([*own, *unit.directives[known:]]))
    repaired.groups.append((directives, _NEEDS_TEST if needs_test else ""))


def edits(repaired: Repaired, edit: Callable[[Directive], Edit]) -> Iterator[Group]:
    """For a patch."""
    grouped = {directive for directives, _ in repaired.groups for directive in directives}
    single = [([each], "") for each in repaired.unit.directives if each not in grouped]
    order = {directive: at for at, directive in enumerate(repaired.unit.directives)}
    for directives, obstacle in (*repaired.groups, *single):
        changed = [each for each in directives if each.is_changed]
        changed.sort(key=lambda each: (each.place.start, each.place.end, order[each]))
        if changed:
            yield Group((*map(edit, changed),), obstacle)


def _why_serial(region: Region, obstacle: str) -> str:
    """Empty if the region is parallel, or is meant to be serial."""
    directive, statements = region.directive, list(tree.walk(region.body))
    loops = [each for each in statements if isinstance(each, tree.Loop | tree.Repeat)]
    directed = [each.directive for each in loops if isinstance(each, tree.Loop) and each.directive]
    if directive.construct == "serial" or (directed and all(it.find("seq") for it in directed)):
        return ""
    if directive.construct == "parallel":
        is_meant = directed or not loops or directive.find("num_gangs")
        return "" if is_meant else "none of its loops has a loop directive"
    if loops:
        return obstacle or "its loop does not count, or is under a condition on the GPU's data"
    is_array = (it.operands[0].type.kind == "array" for it in _assignments(region))
    return "GCC does not run array assignments in parallel" if any(is_array) else ""


def _assignments(region: Region) -> list[tree.Expression]:
    return [part for part in tree.expressions_in(region.body) if part.operator == "="]
