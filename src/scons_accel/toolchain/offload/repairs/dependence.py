"""Whether two iterations of a loop can touch the same element, where one of them writes it."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scons_accel.toolchain.offload.repairs import extents, tree
from scons_accel.toolchain.offload.repairs.accesses import Access
from scons_accel.toolchain.offload.repairs.flow import flow_of
from scons_accel.toolchain.offload.repairs.polynomial import Polynomial

# Each write is compared with each other access. Past this many, the loop is left as it is.
_MOST_PAIRS = 20_000


class Verdict(NamedTuple):
    obstacle: str = ""
    """Why the iterations could not be shown to be independent."""
    may_overlap: tuple[tuple[Access, Access], ...] = ()
    """They are independent only if the arrays of each of these pairs lie apart."""


def shared_accesses(loop: tree.Loop, accesses: Sequence[Access]) -> list[Access]:
    """Those inside the loop, except to arrays of which each iteration has its own."""
    own = flow_of([loop]).declared

    def is_own(access: Access) -> bool:
        loops = [count.loop for count in access.counts]
        inner = loops[loops.index(loop) :] if loop in loops else ()
        return access.root in own or any(access.root.name in it.listed("private") for it in inner)

    return [
        access
        for access in accesses
        if any(count.loop is loop for count in access.counts) or access.statement is loop
        if access.root.is_scalar or not access.is_direct or not is_own(access)
    ]


def judge(loop: tree.Loop, accesses: Sequence[Access]) -> Verdict:
    distinct: dict[object, Access] = {}
    for access in sorted(shared_accesses(loop, accesses), key=lambda each: not each.is_written):
        distinct.setdefault((access.base, access.steps, access.counts), access)
    writes = [access for access in distinct.values() if access.is_written]
    if len(writes) * len(distinct) > _MOST_PAIRS:
        return Verdict("it has too many array references to compare")
    varying = flow_of(loop.body).written
    may_overlap = {}
    for write in writes:
        name = write.base.text or write.root.name
        if write.root in varying or any(part.variable in varying for part in write.base.walk()):
            return Verdict(f"it writes through {name}, which it sets itself")
        if any(part.variable is loop.variable for part in write.base.walk()):
            return Verdict(f"the rows of {write.root.name} are pointers, which may overlap")
        for other in distinct.values():
            if write.base != other.base:
                if not lie_apart(write, other):
                    may_overlap[write.base, other.base] = write, other
            elif not any(_differences(loop, write, other)):
                return Verdict(f"two iterations may use the same element of {name}")
    aliases = list(_aliased_scalars(loop))
    for alias, other in itertools.product(aliases, (*aliases, *distinct.values())):
        is_apart = other is alias or other.root.storage == "restrict" or lie_apart(alias, other)
        if (alias.is_written or other.is_written) and not is_apart:
            may_overlap.setdefault((other.base, alias.base), (other, alias))
    return Verdict("", (*may_overlap.values(),))


def _aliased_scalars(loop: tree.Loop) -> Iterator[Access]:
    """Those that may be an element of an array, as a C++ reference or an equivalence may be."""
    flow = flow_of(loop.body)
    for variable in flow.read | flow.written:
        is_outer = variable is not loop.variable and variable not in flow.declared
        if is_outer and variable.type.kind in tree.NUMBERS and variable.storage == "any":
            name = tree.name_of(variable)
            yield Access(variable, name, (), (), variable in flow.written, False, loop)


def lie_apart(a: Access, b: Access) -> bool:
    """Whether the rules of the language keep two arrays from overlapping."""
    kinds = {each.root.storage if each.is_direct else "any" for each in (a, b)}
    if "cray" in kinds:
        return False
    return "own" in kinds or kinds == {"target"} or ("restrict" in kinds and "any" not in kinds)


def _differences(loop: tree.Loop, a: Access, b: Access) -> Iterator[bool]:
    """For each subscript or member, whether it tells apart the accesses of any two iterations."""
    for first, second in zip(a.steps, b.steps, strict=False):
        if isinstance(first, Polynomial) and isinstance(second, Polynomial):
            yield _never_meet(loop, (a, first), (b, second))
        elif isinstance(first, str) and isinstance(second, str):
            yield first != second


def _never_meet(loop: tree.Loop, *pair: tuple[Access, Polynomial]) -> bool:
    """Each subscript is `slope * index + rest`, and the inner loops move `rest` within a range."""
    least = extents.least_values(count for access, _ in pair for count in access.counts)
    slopes, rests = set(), []
    for access, subscript in pair:
        loops = [count.loop for count in access.counts]
        inner = access.counts[loops.index(loop) + 1 :] if loop in loops else ()
        parts = subscript.split(tree.name_of(loop.variable))
        rest = extents.range_over(parts[1], inner, least) if parts else None
        if not parts or not rest or rest.strides:
            return False
        moving = {tree.name_of(loop.variable), *(count.counter for count in inner)}
        if moving & (parts[0].factors | rest.low.factors | rest.high.factors):
            return False
        slopes.add(parts[0])
        rests.append(rest)
    if len(slopes) > 1:
        return False
    a, b = rests
    stride = slopes.pop() * loop.step
    if stride.constant == 0:
        return any((gap - 1).is_never_negative(least) for gap in (a.low - b.high, b.low - a.high))
    if stride.constant and a.low == a.high and b.low == b.high:
        distance = (a.low - b.low).constant
        if distance and distance % stride.constant:  # Such as the even and the odd elements.
            return True
    reaches = (a.high - b.low, b.high - a.low)
    return any(
        all((stride * sign - reach - 1).is_never_negative(least) for reach in reaches)
        for sign in (1, -1)
    )


def accumulated_element(loop: tree.Loop, accesses: Sequence[Access]) -> Access | None:
    """An element that each iteration is certain to read and then to write, as in `sum[0] += e`."""
    varying = {loop.variable, *flow_of(loop.body).written}
    for access in shared_accesses(loop, accesses):
        statement = access.statement
        if not isinstance(statement, tree.Evaluate) or statement.is_atomic:
            continue
        update = statement.expressions[0]
        if access.is_written and access.is_certain and update.operator == "=":
            target, value = update.operands
            is_fixed = target.is_pure and not any(p.variable in varying for p in target.walk())
            is_this_one = any(part is access.base for part in target.walk())
            if is_fixed and is_this_one and target in value.walk():
                return access
    return None
