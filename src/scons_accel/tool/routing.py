"""When the directives of a C, C++ or CUDA object are confirmed, and how the answer is kept.

SCons takes signatures one at a time, so no compiler is asked for one. A suspect's signature has the
route by which the object was last built, and the route is settled again in the object's own job,
just before each compile. An object that is up to date keeps its route: its record has every file
that the confirmation read, and its signature has the flags and the compiler that was asked.

Where the scan cannot follow an `#include` of a third party's header, the compile lists the files
that it read. If one of them is a suspect after all, the route is settled then.
"""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import SCons.Action

from scons_accel import lazy
from scons_accel.inputs.ledger import Earlier
from scons_accel.inputs.outside_headers import hints
from scons_accel.plan import routing
from scons_accel.plan.model import Source
from scons_accel.plan.offload_compiler import asked_target
from scons_accel.plan.routing import Finding, Route
from scons_accel.source.c_source import Facts
from scons_accel.source.directives import KINDS, OPENMP
from scons_accel.tool import internals, outside_scanner, settings
from scons_accel.tool.session import Routed, session
from scons_accel.tool.types import Env, Node


class Suspicion(NamedTuple):
    files: Mapping[str, str]
    """For each kind of directive, the first file that seems to have one."""
    in_project: frozenset[str]
    """The kinds that SCons's own scan came upon."""
    is_complete: bool


def suspicion(
    target: Node, source: Node, env: Env, headers: Sequence[Node], facts: Sequence[Facts]
) -> Suspicion:
    """`facts` are those of the source and its headers."""
    own: dict[str, str] = {}
    for node, each in zip((source, *headers), facts, strict=True):
        for kind in each.directives:
            own.setdefault(kind, str(node.rfile() if node.rexists() else node.srcnode()))
    outside, is_complete = outside_scanner.suspects(target, source, env, facts)
    return Suspicion({**outside, **own}, frozenset(own), is_complete)


def routed(target: Node, source: Node, env: Env, described: Source) -> Routed:
    """The route as far as it is known. If it is yet to be settled, that is left for the job."""
    if target in session.routes:
        return session.routes[target]
    session.unsettled.pop(target, None)
    suspected = suspicion(target, source, env, target.implicit or (), described.facts)
    if "SCONF_NODE" in env:  # Configure keeps no records, and would ask again in every run.
        # A check of OpenMP is there to try the flags that it is given.
        own = {kind: suspected.files[kind] for kind in suspected.in_project - {OPENMP}}
        return Routed(routing.unconfirmed(own, routing.IN_DOUBT, "a Configure check"))
    # What becomes of OpenMP directives depends on the flags, however certain they are. The
    # OpenACC loops of a CUDA file are checked in the text that confirms them.
    certain = described.facts[0].unconditional
    if (
        certain == suspected.files.keys()
        and (certain or suspected.is_complete)
        and OPENMP not in certain
        and not (certain and described.language == "cuda")
    ):
        return Routed(routing.unconfirmed(suspected.files, routing.LIVE))
    note = session.ledger.note(target.get_internal_path()) or {}
    last = {kind: Finding(*finding) for kind, finding in note.items()}
    if not suspected.is_complete:  # What a compile has shown is still suspected.
        shown = {kind: finding.file for kind, finding in last.items()}
        suspected = suspected._replace(files={**shown, **suspected.files})
    session.unsettled[target] = functools.partial(
        _settle, target, source, env, described, suspected
    )
    is_outdated = last.keys() != suspected.files.keys()
    return Routed(last, needs_record=True, is_outdated=is_outdated)


def _settle(target: Node, source: Node, env: Env, described: Source, suspected: Suspicion) -> None:
    route: Route = {}
    earlier = None
    if not SCons.Action.execute_actions:
        route = routing.unconfirmed(suspected.files, routing.IN_DOUBT, "a dry run")
    elif suspected.files:
        began = session.ledger.begin()
        confirmation = lazy.confirmation.Confirmation(target, source, env, described)
        route = confirmation.route(suspected.files, suspected.in_project)
        confirmation.check_cuda_loops()
        earlier = Earlier(began, confirmation.files_read)
        routing.warn(described.path, route, asked_target(settings.read_settings(env)))
    session.routes[target] = Routed(route, needs_record=True, earlier=earlier)
    if SCons.Action.execute_actions:
        session.ledger.set_note(target.get_internal_path(), route)
    internals.forget_signature(target)


def settle_after_compile(
    target: Node, source: Node, env: Env, described: Source, files_read: Collection[str]
) -> bool:
    """Whether the compile read a suspect that the scan did not reach, and must be repeated."""
    if target not in session.routes:
        return False
    headers, route = target.implicit or (), session.routes[target].route
    suspected = suspicion(target, source, env, headers, described.facts)
    if suspected.is_complete or route.keys() == KINDS.keys():
        return False
    unscanned = set(files_read) - {str(node) for node in (source, *headers)}
    searched = sorted(outside_scanner.in_named_folders(target, source, env, unscanned))
    files = {kind: file for file in reversed(searched) for kind in hints(file)}
    if files.keys() <= route.keys():
        return False
    files |= {kind: finding.file for kind, finding in route.items()}
    target.set_nocache()  # Its key in CacheDir was made from the route before.
    _settle(target, source, env, described, suspected._replace(files=files))
    return True
