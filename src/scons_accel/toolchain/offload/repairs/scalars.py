"""The scalars that the loops of a `parallel` or `serial` region, or of a routine, set.

GCC gives each thread its own copy of a scalar that no clause names, and drops the copies at the
end. NVIDIA's compilers look at how the scalar is used.
"""

from collections.abc import Sequence

from scons_accel.toolchain.offload.repairs import dependence, reductions, tree
from scons_accel.toolchain.offload.repairs.accesses import accesses_in
from scons_accel.toolchain.offload.repairs.directive import LEVELS, MAPPING, Directive
from scons_accel.toolchain.offload.repairs.flow import Liveness, flow_of
from scons_accel.toolchain.offload.repairs.tree import Loop, Region, Statement, Unit, Variable


def is_shared_safely(block: Sequence[Statement], variable: Variable) -> bool:
    """All threads may use one copy: it is set only atomically, or it is a flag that none reads."""
    writes = [
        (statement, part.operands[1])
        for statement in tree.walk(block)
        for expression in statement.expressions
        for part in expression.walk()
        if part.operator == "=" and part.operands[0].variable is variable
    ]
    if writes and all(isinstance(it, tree.Evaluate) and it.is_atomic for it, _ in writes):
        return True
    values = {value if value.operator == "constant" else None for _, value in writes}
    return len(values) == 1 and None not in values and variable not in flow_of(block).read


def drop_unset_privates(region: Region, unit: Unit) -> None:
    """A private copy starts without a value, and NVIDIA's compilers let code read the original."""
    for construct in region.walk():
        if isinstance(construct, Region | Loop) and (directive := construct.directive):
            own = directive.variables("private")
            flow = flow_of(construct.body if own else ())
            flow.read_first -= {construct.variable} if isinstance(construct, Loop) else set()
            names = [each.name for each in flow.read if each in flow.read_first and each.is_scalar]
            if unset := [name for name in names if name in own]:
                directive.remove_items(["private"], unset)
                listed = ",".join(unset)
                unit.repaired(
                    directive, f"dropped private({listed}), which is read before it is set"
                )


def refuse_associate_names(region: Region, unit: Unit) -> None:
    """gfortran 12 to 15 pass the address of such a number in place of its value."""
    block = region.body
    if region.directive.is_loop:  # The host works out the limits of a combined construct.
        block = [each for loop in block for each in loop.blocks[0]]
    flow = flow_of(block)
    for variable in flow.read | flow.written:
        if variable.is_reference and variable not in flow.declared:
            unit.refuse(
                region.directive,
                f"{variable.name} is an associate name for a scalar, which gfortran does not pass"
                " to a region. Assign it to a variable before the region, and use that.",
            )


def repair_scalars(region: Region, unit: Unit, liveness: Liveness) -> None:
    _Scalars(region, unit, liveness).repair()


class _Scalars:
    def __init__(self, region: Region, unit: Unit, liveness: Liveness) -> None:
        self._region, self._unit, self._liveness = region, unit, liveness
        self._accesses = accesses_in(region.body)
        self._flow = flow_of(region.body)
        self._mapped = region.listed(*MAPPING)
        self._per_gang = region.directive.variables("private", "firstprivate")
        self._settled: set[Variable] = set()
        """Those whose value does leave the region, or that have been reported."""

    def repair(self) -> None:
        region, directive = self._region, self._region.directive
        if region.is_in_routine:
            self._repair_routine()
            return
        named = self._mapped | self._per_gang | directive.variables("reduction")
        bodies = [flow_of(it.body) for it in tree.walk(region.body) if isinstance(it, Loop)]
        unnamed = [
            variable
            for variable in self._flow.outer_written
            if variable.is_scalar and variable.name not in named
            if any(variable in body.written for body in bodies)
        ]
        for variable in unnamed:
            is_wanted = self._liveness.may_be_read_after(region, variable)
            if is_wanted and is_shared_safely(region.body, variable):
                self._add(directive, "copy", variable.name)
                self._mapped.add(variable.name)
                self._settled.add(variable)
        self._loops(region.body, None, [])
        for variable in unnamed:
            is_carried = any(variable in it.written and variable in it.exposed for it in bodies)
            is_result = self._liveness.is_read_after(region, variable)
            if is_carried and is_result and variable in self._flow.exposed:
                problem = "carries a value between iterations, and it would not leave the region"
                self._refuse(directive, variable, problem, f"Add copy({variable.name})")

    def _repair_routine(self) -> None:
        """Each gang has its own local variables, and shares the others."""
        written, directive = self._flow.outer_written, self._region.directive
        self._mapped = {each.name for each in written if not (each.is_local or each.is_result)}
        if _levels(directive) == ["gang"]:
            self._per_gang |= {each.name for each in written if each.name not in self._mapped}
        self._loops(self._region.body, None, [])

    def _is_in_one_gang(self, directive: Directive, around: list[Loop]) -> bool:
        """Without a level, an outermost loop gets the highest that there is."""
        if around or _levels(directive):
            return not directive.find("gang")
        return self._region.is_in_routine and "gang" not in self._unit.routine_levels

    def _loops(self, block: Sequence[Statement], outer: Loop | None, around: list[Loop]) -> None:
        """`outer` is the next loop with a directive, and `around` are the parallel ones."""
        for loop, directive in tree.directed_loops(block):
            is_parallel = self._is_parallel(loop, directive, around)
            for variable in flow_of(loop.body).outer_written:
                if variable.name in loop.listed("reduction"):
                    self._settled.add(variable)
                elif variable.name in loop.listed("private") or not variable.is_scalar:
                    continue
                elif is_parallel:
                    self._in_parallel(loop, directive, variable, around)
                elif self._needs_clause_in_order(loop, outer, variable):
                    self._reduce(loop, directive, variable)
            self._loops(loop.body, loop, [*around, loop] if is_parallel else around)

    def _is_parallel(self, loop: Loop, directive: Directive, around: list[Loop]) -> bool:
        """One whose writes to an array would be lost is made seq, or is refused."""
        if self._region.directive.construct == "serial" or directive.find("seq", "auto"):
            return False
        element = dependence.accumulated_element(loop, self._accesses)
        if element and element.root.name not in loop.listed("reduction"):
            problem = f"each iteration updates the same element of {element.root.name}"
        elif array := self._private_array(loop, around):
            problem = f"GCC would give each of its threads a copy of {array.name}"
        else:
            return True
        if (around or self._region.is_in_routine) and self._is_in_one_gang(directive, around):
            directive.remove(*LEVELS, "independent")
            directive.add("seq")
            self._unit.repaired(directive, f"made this loop seq, since {problem}")
        else:
            self._unit.refuse(
                directive,
                f"{problem}, so parallel iterations would lose updates. Accumulate in a scalar"
                " with a reduction clause, make the update atomic, or make the loop seq.",
            )
        return False

    def _private_array(self, loop: Loop, around: list[Loop]) -> Variable | None:
        """One that it writes, and that belongs to a routine or to an iteration of an outer loop.

        GCC lets the inner threads share such an array only if that loop is `gang` and no more.
        """
        assert loop.directive
        in_routine = self._region.is_in_routine and _levels(loop.directive) != ["gang"]
        accesses = dependence.shared_accesses(loop, self._accesses) if around or in_routine else []
        written = [it.root for it in accesses if it.is_written and not it.root.is_scalar]
        for access in accesses if in_routine else ():
            if access.root in written and access.is_direct and access.root.is_local:
                return access.root
        for outer in around if written else ():
            assert outer.directive
            if _levels(outer.directive) != ["gang"]:
                declared, private = flow_of(outer.body).declared, outer.listed("private")
                for root in written:
                    if root in declared or root.name in private:
                        return root
        return None

    def _needs_clause_in_order(self, loop: Loop, outer: Loop | None, variable: Variable) -> bool:
        """GCC wants a reduction on each loop between two that have it, and to copy its result."""
        has_inner = any(tree.directed_loops(loop.body))
        if outer:
            return has_inner and variable.name in outer.listed("reduction")
        region = self._region
        named = self._mapped | self._per_gang | region.directive.variables("reduction")
        is_alone = list(region.body) == [loop] and not region.directive.find("num_gangs")
        is_one_gang = region.directive.construct == "serial" or (is_alone and not has_inner)
        is_wanted = self._liveness.may_be_read_after(region, variable)
        return is_one_gang and is_wanted and variable.name not in named and not region.is_in_routine

    def _reduce(self, loop: Loop, directive: Directive, variable: Variable) -> bool:
        if operator := reductions.reduction_operator(loop.body, variable):
            self._add(directive, "reduction", self._argument(operator, variable))
            self._settled.add(variable)
        return bool(operator)

    def _in_parallel(
        self, loop: Loop, directive: Directive, variable: Variable, around: list[Loop]
    ) -> None:
        flow, name = flow_of(loop.body), variable.name
        # The result of a reduction over gangs is there only when the region has ended.
        is_in_one_gang = self._is_in_one_gang(directive, around)
        is_only_reduced = reductions.reduction_operator(self._region.body, variable)
        is_shared = name not in self._per_gang and variable not in self._flow.declared
        if (is_in_one_gang or (is_only_reduced and is_shared)) and self._reduce(
            loop, directive, variable
        ):
            return
        if name in self._per_gang and not is_in_one_gang:
            return
        if name in self._mapped and (
            variable not in flow.read or is_shared_safely(loop.body, variable)
        ):
            return
        is_read_after = self._liveness.is_read_after(loop, variable)
        if variable in flow.read_first or (variable in flow.exposed and is_read_after):
            operator = reductions.likely_operator(loop.body, variable) or "OPERATOR"
            advice = (
                f"If it only accumulates, add reduction({self._argument(operator, variable)}), and"
                " read it after the region. If the order matters, make the loop seq"
            )
            if variable.is_reference:
                advice = "GCC cannot reduce a reference: accumulate in a local variable instead"
            problem = "carries a value between the iterations of this parallel loop"
            self._refuse(directive, variable, problem, advice)
        elif self._liveness.is_surely_read_after(loop, variable) and not _is_index(loop, variable):
            problem = "is set in this parallel loop, and after it would not have its last value"
            self._refuse(directive, variable, problem, "Set it after the loop, or add a reduction")
        elif variable not in flow.exposed and is_shared and self._would_be_shared(loop, variable):
            self._add(directive, "private", name)

    def _would_be_shared(self, loop: Loop, variable: Variable) -> bool:
        """GCC shares a scalar that is mapped, and it maps one that an inner loop reduces."""
        if variable.name in self._mapped:
            return not self._liveness.may_be_read_after(loop, variable)
        return any(
            variable.name in inner.listed("reduction")
            or (not directive.find("seq") and reductions.reduction_operator(inner.body, variable))
            for inner in tree.walk(loop.body)
            if isinstance(inner, Loop) and (directive := inner.directive)
        )

    def _argument(self, operator: str, variable: Variable) -> str:
        return reductions.clause_argument(operator, variable, is_fortran=self._unit.is_fortran)

    def _add(self, directive: Directive, name: str, argument: str) -> None:
        self._unit.repaired(directive, f"added {directive.add(name, argument)}")

    def _refuse(self, directive: Directive, variable: Variable, problem: str, advice: str) -> None:
        if variable not in self._settled:
            self._settled.add(variable)
            own = f"{'private' if directive.name == 'loop' else 'firstprivate'}({variable.name})"
            text = f"{variable.name} {problem}. {advice}. If each thread is to have its own: {own}"
            self._unit.refuse(directive, text)


def _levels(directive: Directive) -> list[str]:
    return [clause.name for clause in directive.find(*LEVELS)]


def _is_index(loop: Loop, variable: Variable) -> bool:
    """Of a loop with a directive. The standard makes it private."""
    loops = (each for each in loop.walk() if isinstance(each, Loop))
    return any(each.variable is variable and each.directive for each in loops)
