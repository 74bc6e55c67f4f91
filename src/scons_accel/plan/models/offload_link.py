"""Adding an offload compiler to a link, and which of the link's inputs have directives."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from scons_accel import lazy
from scons_accel.errors import AccelError
from scons_accel.plan import offload_compiler, toolchains
from scons_accel.plan.model import CompilePlan, Link, LinkPlan
from scons_accel.plan.settings import Settings
from scons_accel.toolchain.cuda import libraries

if TYPE_CHECKING:
    from scons_accel.binary.link_needs import Member
    from scons_accel.toolchain.offload.family import AccCompiler

_Item = TypeVar("_Item")


def with_compiler(plan: LinkPlan, link: Link, acc: AccCompiler, settings: Settings) -> LinkPlan:
    """What another model has added already is not repeated."""
    needs, flags = plan.needs, [*link.words, *link.expand("ACCFLAGS")]
    has_fortran = needs.gfortran or "fortran" in link.uses
    environ = toolchains.command_environ(settings)
    inputs = lazy.offload_family.LinkInputs(
        needs, _undefined(plan, link), flags, has_fortran, link.scratch, environ
    )
    words = acc.family.link_words(acc, inputs)
    last = [*acc.link_flags, *words.last, *_last_words(acc, plan, link)]
    if not link.shared and not {"-pie", "-static-pie"} & set(link.words):
        last += acc.program_flags
    plan = plan.adding(
        commands=_new(words.commands, plan.commands),
        first=_new(words.first, plan.first),
        last=_new(last, plan.last),
    )
    if acc.target == "gpu":
        plan = with_own_cuda(plan, link, acc)
    linkers = (*plan.linkers, acc)
    return plan._replace(
        linkers=linkers,
        offload=_nearest_to_gpu(linkers),
        replaced=(*plan.replaced, *words.replaced),
        if_it_fails=words.if_it_fails or plan.if_it_fails,
    )


def with_any_compiler(plan: LinkPlan, link: Link, model: str) -> LinkPlan:
    on_cpu = [acc for acc in own_compilers(plan, link, model) if acc.target != "gpu"]
    return plan.adding(last=_new(_last_words(on_cpu[0], plan, link), plan.last)) if on_cpu else plan


def _new(items: Sequence[_Item], earlier: Sequence[_Item]) -> list[_Item]:
    return [item for item in items if item not in earlier]


def _nearest_to_gpu(compilers: Sequence[AccCompiler]) -> AccCompiler:
    return max(compilers, key=lambda each: (each.target == "gpu", each.target != "off"))


def best_of(own: Sequence[AccCompiler], settings: Settings) -> AccCompiler:
    """An object may have its own ACC_TARGET or ACC_COMPILER."""
    best = _nearest_to_gpu(own)
    acc = offload_compiler.compiler(settings, best.model)
    same = (acc.family, acc.version, acc.target) == (best.family, best.version, best.target)
    return acc if same else best


def with_own_cuda(plan: LinkPlan, link: Link, acc: AccCompiler) -> LinkPlan:
    """For a compiler that does the device link, and brings CUDA's libraries, itself."""
    own = acc.family.own_cuda(list(filter(libraries.known, link.libs)), plan.needs)
    if not own:
        return plan
    users = [path for path, part in parts_taken(plan, link) if "cuda" in part.uses]
    if acc.refusal_of_toolkit and users:
        raise AccelError(
            f"{link.target} would mix two CUDA releases, as {users[0]} is built with the toolkit.",
            *acc.refusal_of_toolkit,
        )
    flags, replaced = own
    plan = plan.adding(last=[f for f in flags if f not in plan.last], libs=dict.fromkeys(replaced))
    needs = plan.needs._replace(cuda_code=False, cuda_calls=False, relocatable=[])
    return plan._replace(needs=needs)


def parts_taken(plan: LinkPlan, link: Link) -> list[tuple[str, CompilePlan]]:
    """The compiles behind each object and archive of this build that the linker takes."""
    taken = {member.input.path for member in plan.needs.used}
    return [
        (path, part)
        for path, parts in link.compiled.items()
        if path in taken or not taken
        for part in parts
    ]


def compilers_of_inputs(plan: LinkPlan, link: Link, model: str) -> dict[str, list[AccCompiler]]:
    """For those of them that have this model's directives."""
    compilers: dict[str, list[AccCompiler]] = {}
    for path, part in parts_taken(plan, link):
        if acc := part.offload_for(model):
            compilers.setdefault(path, []).append(acc)
    return compilers


def own_compilers(plan: LinkPlan, link: Link, model: str) -> list[AccCompiler]:
    return [acc for each in compilers_of_inputs(plan, link, model).values() for acc in each]


def own_members(plan: LinkPlan, link: Link, model: str) -> list[Member]:
    own = compilers_of_inputs(plan, link, model)
    return [member for member in plan.needs.used if member.input.path in own]


def _last_words(acc: AccCompiler, plan: LinkPlan, link: Link) -> list[str]:
    """ACCFLAGS, and for the CPU the libraries that a link for the GPU would have brought."""
    words = [] if acc.target == "off" else link.expand("ACCFLAGS")
    if acc.target == "gpu":
        return words
    return [*words, *acc.family.libraries_for_cpu(_undefined(plan, link))]


def _undefined(plan: LinkPlan, link: Link) -> frozenset[str]:
    return plan.needs.undefined.union(*imports_of_shared_libraries(link).values())


def imports_of_shared_libraries(link: Link) -> dict[str, frozenset[str]]:
    """The system's own are not read."""
    imports = {}
    for path, _ in link.line.inputs:
        if ".so" in os.path.basename(path) and not path.startswith(("/usr/lib", "/lib")):
            imports[path] = lazy.binary_reader.imports(path)
    return imports
