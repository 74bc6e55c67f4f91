"""Clauses that NVIDIA's compilers read in another way than GCC does, or that only they accept."""

from scons_accel.toolchain.offload.repairs.directive import (
    COMPUTE,
    COPYING,
    LEVELS,
    MAPPING,
    Clause,
    Directive,
)
from scons_accel.toolchain.offload.repairs.tree import NUMBERS, Listed, Unit

_DEVICE_TYPE = ("device_type", "dtype")
_NVIDIA = {"nvidia", "acc_device_nvidia", "tesla"}
_UPDATES = ("self", "host", "device")
_SCHEDULES = (*LEVELS, "seq", "auto", "independent")


def repair_clauses(unit: Unit) -> None:
    whole = {
        item
        for directive in unit.directives
        if directive.name in ("enter data", "data", "declare")
        for item in directive.items(*COPYING, "device_resident", "link")
    }
    for directive in unit.directives:
        if directive.name not in ("init", "set", "shutdown") and directive.find(*_DEVICE_TYPE):
            _choose_device_type(directive)
            unit.repaired(directive, "kept the clauses for NVIDIA GPUs, and dropped device_type")
        if directive.is_loop and directive.construct != "kernels":
            _drop_sizes(directive, unit)
        if directive.construct in COMPUTE:
            _self_as_if(directive, unit)
        for at, clause in enumerate(directive.clauses):
            if clause.name in (*MAPPING, "delete", *_UPDATES) and clause.argument:
                items = [_meant(item, clause, directive, unit, whole) for item in clause.items]
                if items != clause.items:
                    directive.clauses[at] = repaired = clause.with_items(items)
                    unit.repaired(directive, f"read {clause} as {repaired}")


def _choose_device_type(directive: Directive) -> None:
    """The clauses after a device_type are for those devices, and replace the ones before it."""
    common: list[Clause] = []
    named: dict[str, list[Clause]] = {}
    groups = [common]
    for clause in directive.clauses:
        if clause.name in _DEVICE_TYPE:
            names = {"nvidia" if it.lower() in _NVIDIA else it for it in clause.items}
            groups = [named.setdefault(name, []) for name in names]
        else:
            for group in groups:
                group.append(clause)
    chosen = named.get("nvidia", named.get("*", []))
    replaced = {clause.name for clause in chosen}
    if replaced & {*_SCHEDULES}:
        replaced |= {*_SCHEDULES} if "seq" in replaced else {"seq"}
    directive.clauses = [*(each for each in common if each.name not in replaced), *chosen]


def _drop_sizes(directive: Directive, unit: Unit) -> None:
    """GCC takes `vector(128)` only in a kernels region. The size changes no result."""
    for at, clause in enumerate(directive.clauses):
        if clause.name in LEVELS and clause.argument and clause.modifier not in ("static:", "dim:"):
            directive.clauses[at] = Clause(clause.name)
            unit.repaired(directive, f"read {clause} as {clause.name}")


def _self_as_if(directive: Directive, unit: Unit) -> None:
    """Both send a region to the host. GCC 12 has only `if`, which is also what guard.py sets."""
    negation, both, true = (".not.", " .and. ", ".true.") if unit.is_fortran else ("!", " && ", "1")
    for clause in directive.find("self"):
        conditions = [f"({each.argument})" for each in directive.find("if")]
        conditions.append(f"{negation}({clause.argument or true})")
        directive.remove("self", "if")
        unit.repaired(directive, f"read {clause} as {directive.add('if', both.join(conditions))}")


def collapse_tiles(unit: Unit) -> None:
    """On the GPU, GCC can leave out iterations of the last tiles. Tiles change no result."""
    for directive in unit.directives:
        for tile in () if directive.find("collapse") else directive.find("tile"):
            directive.remove("tile")
            collapse = directive.add("collapse", str(len(tile.items)))
            unit.repaired(directive, f"read {tile} as {collapse}")


def _meant(item: str, clause: Clause, directive: Directive, unit: Unit, whole: set[str]) -> str:
    """To GCC, a pointer in a clause is the pointer itself. `whole` are those that are so mapped."""
    listed = unit.listed.get((directive, item))
    if listed is None:
        return item
    if ":" in item:
        if listed.type.kind == "pointer":
            _refuse_rows(item, clause, directive, unit)
        return item
    if not listed.type.has_elements:
        _check_one_element(item, listed, clause, directive, unit)
        return item
    only_names = clause.name in ("present", "delete", "no_create")
    if item == "this" or (only_names and (listed.extent or item not in whole)):
        return f"{item}[0:1]"
    if listed.extent:
        return f"{item}[0:{listed.extent}]"
    if directive.name == "exit data" and item not in whole:
        unit.refuse(
            directive,
            f"{item} is a pointer, so {clause.name}({item}) would copy none of its data back."
            f" Give the length: {clause.name}({item}[0:LENGTH])",
        )
    return item


def _refuse_rows(item: str, clause: Clause, directive: Directive, unit: Unit) -> None:
    name = item.partition("[")[0]
    if item.partition("]")[0].rpartition(":")[2].strip() != "1" and ":" in item.partition("]")[0]:
        unit.refuse(
            directive,
            f"the rows of {name} are pointers, and GCC cannot map them with {clause.name}({item})."
            f" Keep the rows in one array, or map {name}[0:ROWS] with enter data, and then in a"
            f" loop each {name}[i][0:LENGTH].",
        )


def _check_one_element(
    item: str, listed: Listed, clause: Clause, directive: Directive, unit: Unit
) -> None:
    name, _, index = item.removesuffix("]").partition("[")
    is_element = item.endswith("]") and "[" not in index and listed.type.kind in NUMBERS
    if is_element and not index.isdigit() and clause.name in COPYING and "data" in directive.name:
        text = f"{clause.name}({item}) is one element. For that many, write {name}[0:{index}]."
        unit.remark(directive, text, warning=True)
