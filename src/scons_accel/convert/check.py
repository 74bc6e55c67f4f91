"""init's check of its own work: the commands of `scons -n` beside those of the old build."""

import os
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from scons_accel.convert import drivers, recipes, sources
from scons_accel.convert.graph import Graph
from scons_accel.convert.make_output import Rule
from scons_accel.convert.model import Compile, Project, Target
from scons_accel.plan import link
from scons_accel.source.directives import OPENACC, OPENMP
from scons_accel.system.process import ask

# These change neither what the code does nor how fast it runs.
_UNIMPORTANT = re.compile(
    r"-(W(?![lpa],|error).*|w|pedantic|f(pic|PIC|pie|PIE)|fdiagnostics-.*|M(no)?info.*|-W.*"
    r"|-forward-unknown.*|-disable-warnings|g)"
)
# Of each of these, only the last counts.
_LAST_WINS = ("-O", "-std=", "-march=")
# What the tool adds to a compile with OpenACC or OpenMP target regions, or with strict warnings.
_ADDED = re.compile(
    r"-(fcf-protection=none|fno-stack-.*|Wp,-U.*|frandom-seed=.*|fmacro-prefix-map=.*"
    r"|ffree-line-length-none)"
)
_OFFLOAD = {"-acc": OPENACC, "-mp=gpu": OPENMP}
_ARCH = re.compile(r"(sm|compute)_\w+")
_WITH_PATH = re.compile(r"^(-I|input (?!-))(.+)")
_MOST_NAMED = 3


def differences(old: Project) -> list[str]:
    """One sentence for each. The SConstruct is in the project's top folder."""
    with tempfile.TemporaryDirectory(prefix="scons-accel-init-") as scratch:
        # With signatures of its own, SCons takes all for out of date, and leaves no file behind.
        script = Path(scratch, "signatures.py")
        script.write_text(f"SConsignFile({os.path.join(scratch, 'signatures')!r})")
        argv = [sys.executable, "-m", "SCons", "-Q", "--dry-run", "--keep-going"]
        reply = ask([*argv, "-f", "SConstruct", "-f", str(script)], cwd=old.top, timeout=1800)
    if reply.status:
        said = reply.err[max(reply.err.find("scons: ***"), 0) :].strip().split("\nscons: ")[0]
        return [f"`scons -n` fails, so the commands were not compared: {' '.join(said.split())}"]
    graph = Graph(Project(old.top, "SConstruct"))
    for line in reply.out.splitlines():
        graph.add(Rule("", old.top, "", commands=recipes.commands(line, old.top), is_phony=True))
    new = {_from_top(target.path): target for target in graph.finish().targets}
    places: defaultdict[str, list[str]] = defaultdict(list)
    for target in old.targets:
        for place, difference in _compare(target, new.get(_from_top(target.path)), old):
            places[difference].append(place)
    return [f"{_some(names)}: {difference}" for difference, names in places.items()]


def _from_top(path: str) -> str:
    """SCons spells `../include` as an absolute path. init runs in the top folder."""
    return min(os.path.relpath(path), os.path.abspath(path), key=len)


def _some(places: list[str]) -> str:
    names = list(dict.fromkeys(places))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _compare(old: Target, new: Target | None, project: Project) -> Iterator[tuple[str, str]]:
    """Each difference, with the file that it concerns."""
    if not new:
        yield old.path, "SCons would not build it."
        return
    wanted, given = ({_from_top(s.source): s for s in each.compiles} for each in (old, new))
    for source, step in wanted.items():
        if source in given:
            yield from ((source, d) for d in _compile(step, given[source], project))
        else:
            yield old.path, f"SCons would leave {source} out."
    for source in sorted(given.keys() - wanted.keys()):
        if link.SCRATCH_PREFIX not in source:  # The tool's own glue for a runtime.
            yield old.path, f"SCons would add {source}."
    with_constructors = [name for name, s in wanted.items() if s.language in ("c++", "cuda")]
    if not _keeps_order(with_constructors, list(given)):
        yield old.path, "SCons would link the objects in another order."
    yield from ((old.path, d) for d in _link(old.summary, new.summary, project.old_build))


def _compile(old: Compile, new: Compile, project: Project) -> Iterator[str]:
    wanted, given = _significant(old.summary), _significant(new.summary)
    lacking = [word for word in wanted if word not in given]
    extra = [word for word in given if word not in wanted and not _ADDED.fullmatch(word)]
    if not any(map(_ARCH.fullmatch, wanted)):  # nvcc's default, or `native`.
        extra = [word for word in extra if not _ARCH.fullmatch(word)]
    if toolkit := drivers.toolkit():
        extra = [w for w in extra if w.removeprefix("-isystem ") not in toolkit.include_dirs]
    if old.language == "fortran":  # The tool chooses the folders of modules.
        extra = [word for word in extra if not word.startswith("-I")]
    if _OFFLOAD.keys() & set(lacking):
        # The tool gives the flag only to a file that it would change.
        kinds = sources.directives(os.path.join(project.top, old.source))
        lacking = [word for word in lacking if _OFFLOAD.get(word) in (None, *kinds)]
    if old.settings.get("ACC_TARGET") is None and "-fopenmp" in wanted:
        extra = [word for word in extra if word != "-mp=gpu"]  # It has a note of its own.
    yield from _sentences(lacking, extra, project.old_build)
    if not _keeps_order([word for word in wanted if word.startswith("-I")], given):
        yield "SCons would search the include folders in another order."


def _link(old: Sequence[str], new: Sequence[str], old_build: str) -> Iterator[str]:
    """The tool adds the runtimes that the code needs, so only what is lost counts."""
    wanted, given = _significant(old), _significant(new)
    lacking = [word.removeprefix("input ") for word in wanted if word not in given]
    yield from _sentences(lacking, [], old_build)
    if not _keeps_order([word for word in wanted if word.startswith("input ")], given):
        yield "SCons would link the libraries in another order."


def _sentences(lacking: list[str], extra: list[str], old_build: str) -> Iterator[str]:
    if lacking:
        yield f"{old_build} gives {' '.join(lacking)}, and SCons would not."
    if extra:
        yield f"SCons would give {' '.join(extra)}, and {old_build} does not."


def _significant(summary: Sequence[str]) -> list[str]:
    words = [word for word in summary if not _UNIMPORTANT.fullmatch(word)]
    words = [_WITH_PATH.sub(lambda match: match[1] + _from_top(match[2]), word) for word in words]
    for start in _LAST_WINS:
        for word in [word for word in words if word.startswith(start)][:-1]:
            words.remove(word)
    return words


def _keeps_order(wanted: Sequence[str], given: Sequence[str]) -> bool:
    """Whether those of `wanted` that are in `given` at all are in the same order there."""
    present, remaining = set(given), iter(given)
    return all(word in remaining for word in wanted if word in present)
