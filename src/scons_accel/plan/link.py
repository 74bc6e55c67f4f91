"""Planning a link from what its inputs turn out to hold: the models' parts, and the driver."""

import os
from typing import Any

from scons_accel import lazy
from scons_accel.errors import AccelError
from scons_accel.plan.model import Link, LinkPlan, LinkTarget
from scons_accel.plan.models import MODELS
from scons_accel.plan.settings import Settings
from scons_accel.source.suffixes import OBJECTS
from scons_accel.system.cache import remembered
from scons_accel.system.digests import digest

SCRATCH_PREFIX = "scons-accel-link-"
"""Of the temporary folder that holds what the models make for one link."""


def uses_of_file(path: str) -> frozenset[str]:
    """The models that a prebuilt object or archive draws on, and `fortran` if it has that."""

    def read() -> tuple[Any, list[str]]:
        parts = [contents for _, contents in lazy.binary_contents.members(path)]
        symbols = frozenset[str]().union(*(part.undefined for part in parts))
        has_kernels = any(part.cuda for part in parts)
        names = [m.name for m in MODELS if m.is_called_by(symbols, has_kernels=has_kernels)]
        is_gfortrans = any(symbol.startswith("_gfortran_") for symbol in symbols)
        if is_gfortrans or lazy.families.fortran_runtime_called(symbols):
            names.append("fortran")
        return names, [path]

    if not path.endswith((*OBJECTS, ".a")) or not os.path.isfile(path):
        return frozenset()
    return frozenset(remembered(["uses", os.path.abspath(path)], read))


def link_identity(target: LinkTarget, settings: Settings) -> str:
    facts = [fact for model in MODELS for fact in model.link_identity(target, settings)]
    return digest(facts, settings.compilers) if facts or "fortran" in target.uses else ""


def plan_link(link: Link, settings: Settings) -> LinkPlan | None:
    """None if SCons's stock command is right as it is."""
    if "fortran" not in link.uses and not any(m.takes_part(link, settings) for m in MODELS):
        return None
    link_needs = lazy.link_needs
    if link.dry_run:
        needs = link_needs.Needs("cuda" in link.uses, False, [], frozenset())
    else:
        needs = link_needs.needs(
            [
                link_needs.Member(each, contents)
                for each in lazy.cuda_link.inputs_to_read(link, settings)
                for _, contents in lazy.binary_contents.members(each.path)
            ]
        )
    plan = LinkPlan(needs)
    for model in reversed(MODELS):
        plan = model.link(plan, link, settings)
    return lazy.driver.with_driver(plan._replace(needs=needs), link, settings)


def explain_failure(plan: LinkPlan | None, link: Link) -> None:
    """Raises if the cause of a failed link is known."""
    lazy.cuda_link.explain_failure(link, plan.needs.undefined if plan else frozenset())
    if plan:
        for model in MODELS:
            model.explain_failure(plan, link)
        if plan.if_it_fails:
            raise AccelError(*plan.if_it_fails)


def verify(plan: LinkPlan, link: Link) -> None:
    """A result that fails a model's check is removed."""
    try:
        for model in MODELS:
            model.verify(plan, link)
    except AccelError:
        os.unlink(link.target)
        raise
