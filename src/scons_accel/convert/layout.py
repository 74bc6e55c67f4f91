"""Where the objects go, and so what the SConstruct calls each source."""

import os
from collections import Counter
from pathlib import Path

from scons_accel.convert.model import Compile, Project
from scons_accel.source.suffixes import language_of


class Layout:
    def __init__(self, project: Project) -> None:
        self.variants = _out_of_source(project) if project.build_folder else _as_before(project)
        """For each VariantDir, the folder of the objects and that of their sources."""
        self.made = project.generated
        self.names = self._object_names(project)
        """Explicit names, for the objects whose default names would collide."""

    def placed(self, path: str) -> str:
        for objects, sources in self.variants if path not in self.made else ():
            if _is_outside(path) == _is_outside(sources) and Path(path).is_relative_to(sources):
                return os.path.normpath(os.path.join(objects, os.path.relpath(path, sources)))
        return path

    def _object_names(self, project: Project) -> dict[Compile, str]:
        taken: Counter[object] = Counter()
        names = {}
        builders = {step: t.builder for t in reversed(project.targets) for step in t.compiles}
        for step in project.compiles:
            kind = (
                "" if builders[step] in ("Program", "StaticLibrary", "Object") else builders[step]
            )
            usual = os.path.splitext(step.source)[0], language_of(step.source) == "cuda", kind
            taken[usual] += 1
            if taken[usual] > 1:
                names[step] = f"{self.placed(step.source)}.{taken[usual]}{'.os' if kind else '.o'}"
        return names


def _is_outside(path: str) -> bool:
    return Path(path).parts[:1] in (("..",), (os.sep,))


def _common_folder(paths: list[str]) -> str:
    return os.path.commonpath([os.path.dirname(path) for path in paths]) or "."


def _out_of_source(project: Project) -> list[tuple[str, str]]:
    sources = {step.source for step in project.compiles if step.object} - project.generated
    inside = [path for path in sources if not _is_outside(path)]
    variants = [(f"{project.build_folder}/obj", _common_folder(inside))] if inside else []
    outside = sorted({os.path.dirname(path) for path in sources if _is_outside(path)})
    highest = [f for f in outside if not any(Path(other) in Path(f).parents for other in outside)]
    for number, folder in enumerate(highest, 2):
        variants.append((f"{project.build_folder}/obj{number}", folder))
    return variants


def _as_before(project: Project) -> list[tuple[str, str]]:
    """The folder that the old build kept its objects in, if SCons can do the same."""
    steps = [step for step in project.compiles if step.object]
    if not steps or any(_is_outside(step.object) or _is_outside(step.source) for step in steps):
        return []
    objects = _common_folder([step.object for step in steps])
    sources = _common_folder([step.source for step in steps])
    if objects == "." or any(Path(s.source).is_relative_to(objects) for s in project.compiles):
        return []
    for path in [*(target.path for target in project.targets), *project.generated]:
        if Path(path).is_relative_to(objects):
            twin = Path(project.top, sources, os.path.relpath(path, objects))
            if twin.exists():  # SCons would take it for the target's source.
                return []
    return [(objects, sources)]
