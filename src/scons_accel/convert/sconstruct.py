"""Writing a project as an SConstruct.

A setting goes on the environment if most steps want it, else on the target, else on an object.
"""

import glob
import keyword
import os
import re
from collections import Counter, defaultdict
from pathlib import Path

from scons_accel.convert import syntax
from scons_accel.convert.model import Compile, Project, Target, Variables
from scons_accel.convert.sharing import commonest, differences, even_out
from scons_accel.source.suffixes import language_of

_LINKED = ("Program", "StaticLibrary", "SharedLibrary")
_AS_CUDA = '''
def cuda(path):
    """A .cu file that includes this one, in place of nvcc -x cu."""
    return env.Textfile(f'{path}.cu', f'#include "{File(path).name}"', TEXTFILESUFFIX='.cu')

'''
_FEWEST_FOR_GLOB = 3


def render(project: Project) -> str:
    _merge_equal_compiles(project)
    even_out(project)
    return _Writer(project).text()


def _merge_equal_compiles(project: Project) -> None:
    known: dict[object, Compile] = {}
    for target in project.targets:
        kind = target.builder if target.builder not in ("Program", "StaticLibrary") else ""
        keys = [(kind, step.source, *sorted(step.settings.items())) for step in target.compiles]
        target.compiles = [
            known.setdefault(key, Compile(s.source, s.language, dict(s.settings), s.object))
            for key, s in zip(keys, target.compiles, strict=True)
        ]


def _needs_wrapping(step: Compile) -> bool:
    return step.language == "cuda" and language_of(step.source) != "cuda"


class _Writer:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.steps = project.compiles
        self.users: defaultdict[Compile, list[Target]] = defaultdict(list)
        for target in project.targets:
            for step in target.compiles:
                self.users[step].append(target)
        self.shared = commonest(
            [*(step.settings for step in self.steps), *(t.settings for t in project.targets)]
        )
        self.wraps = any(map(_needs_wrapping, self.steps))
        self.variant = None if self.wraps else self._variant()
        self.names = self._object_names()
        self.variables: dict[Compile, str] = {}

    def text(self) -> str:
        start = "tools=['default', 'accel']"
        lines = [syntax.call("env = Environment", [start], differences(self.shared, {}))]
        lines += [f"env.ParseConfig({syntax.text(q)})" for q in dict.fromkeys(self.project.queries)]
        if self.variant:
            objects, sources = map(syntax.path, self.variant)
            lines.append(f"# A source named in {objects} is read from {sources}.")
            lines.append(f"VariantDir({objects}, {sources}, duplicate=False)")
        if self.wraps:
            lines.append("\n" + _AS_CUDA)
        lines += self._common_objects()
        lines += map(self._target, self.project.targets)
        lines += [
            syntax.call("env.InstallAs", [syntax.path(copy.target), syntax.path(copy.source)], {})
            for copy in self.project.copies
        ]
        outside = [t.path for t in self.project.targets if t.path.startswith(("../", "/"))]
        if outside:
            lines.append(syntax.call("Default", ["'.'", *map(syntax.path, outside)], {}))
        return "\n".join(lines) + "\n"

    def _variant(self) -> tuple[str, str] | None:
        """The folder that make kept its objects in, and the one that their sources are under."""
        paths = [(step.object, step.source) for step in self.steps if step.object]
        if not paths or any(p.startswith(("../", "/")) for pair in paths for p in pair):
            return None
        objects, sources = (
            os.path.commonpath([os.path.dirname(path) for path in side]) or "."
            for side in zip(*paths, strict=True)
        )
        if objects == "." or any(Path(step.source).is_relative_to(objects) for step in self.steps):
            return None
        for target in self.project.targets:
            if Path(target.path).is_relative_to(objects):
                twin = Path(self.project.top, sources, os.path.relpath(target.path, objects))
                if twin.exists():  # SCons would take it for the target's source.
                    return None
        return objects, sources

    def _placed(self, path: str) -> str:
        if self.variant and Path(path).is_relative_to(self.variant[1]):
            objects, sources = self.variant
            return os.path.normpath(os.path.join(objects, os.path.relpath(path, sources)))
        return path

    def _object_names(self) -> dict[Compile, str]:
        """Explicit names for the objects whose default names would collide."""

        def usual(step: Compile) -> tuple[str, bool, str]:
            builder = self.users[step][0].builder
            kind = "" if builder in ("Program", "StaticLibrary", "Object") else builder
            return os.path.splitext(step.source)[0], step.language == "cuda", kind

        taken: Counter[object] = Counter()
        names = {}
        for step in self.steps:
            taken[usual(step)] += 1
            if (count := taken[usual(step)]) > 1:
                suffix = ".os" if usual(step)[2] else ".o"
                names[step] = f"{self._placed(step.source)}.{count}{suffix}"
        return names

    def _sources(self, steps: list[Compile]) -> list[str]:
        groups: defaultdict[tuple[str, str], list[Compile]] = defaultdict(list)
        for step in steps:
            groups[os.path.dirname(step.source), os.path.splitext(step.source)[1]].append(step)
        items = []
        for (folder, suffix), group in groups.items():
            files = [step.source for step in group]
            pattern = os.path.join(folder, f"*{suffix}")
            there = set(glob.glob(pattern, root_dir=self.project.top))
            others = sorted(there.difference(files))
            if (
                len(files) >= _FEWEST_FOR_GLOB + 2 * len(others)
                and there.issuperset(files)
                and not re.search(r"[][*?$#]", "".join([folder, *others]))
                and not any(map(_needs_wrapping, group))
                and not (self.wraps and suffix == ".cu")
            ):
                excluded = ", ".join(syntax.path(self._placed(other)) for other in others)
                tail = f", exclude=[{excluded}]" if others else ""
                items.append(f"Glob({syntax.path(self._placed(pattern))}{tail})")
            else:
                for step in group:
                    name = syntax.path(self._placed(step.source))
                    items.append(f"cuda({name})" if _needs_wrapping(step) else name)
        return items

    def _objects(self, steps: list[Compile]) -> list[tuple[list[str | list[str]], Variables]]:
        """The arguments of one Object call for each set of settings."""
        groups: defaultdict[object, list[Compile]] = defaultdict(list)
        for step in steps:
            own = differences(step.settings, self.shared)
            groups[(self.names.get(step), *sorted(own.items()))].append(step)
        calls = []
        for group in groups.values():
            name = [syntax.path(self.names[group[0]])] if group[0] in self.names else []
            own = differences(group[0].settings, self.shared)
            calls.append(([*name, _one_or_list(self._sources(group))], own))
        return calls

    def _declare(self, steps: list[Compile], hint: str) -> list[str]:
        """Statements that put these steps' objects in a new variable."""
        stem = re.sub(r"\W", "_", hint, flags=re.ASCII).lower()
        if not stem.isidentifier() or keyword.iskeyword(stem) or stem in ("env", "cuda"):
            stem = f"objects_{stem}"
        taken = set(self.variables.values())
        name = next(
            n for n in (stem, *(f"{stem}{i + 2}" for i in range(len(taken)))) if n not in taken
        )
        self.variables.update(dict.fromkeys(steps, name))
        builder = "SharedObject" if self.users[steps[0]][0].builder == "SharedLibrary" else "Object"
        return [
            syntax.call(f"{name} {'+=' if index else '='} env.{builder}", arguments, own)
            for index, (arguments, own) in enumerate(self._objects(steps))
        ]

    def _common_objects(self) -> list[str]:
        groups: defaultdict[tuple[Target, ...], list[Compile]] = defaultdict(list)
        for step, users in self.users.items():
            if len(users) > 1 and users[0].builder in _LINKED:
                groups[tuple(users)].append(step)
        return [
            line
            for steps in groups.values()
            for line in self._declare(steps, "common" if steps[1:] else Path(steps[0].source).stem)
        ]

    def _target(self, target: Target) -> str:
        steps = [step for step in target.compiles if step not in self.variables]
        wanted = commonest(step.settings for step in steps)
        given = {**self.shared, **wanted}
        apart = [s for s in steps if s in self.names or differences(s.settings, given)]
        if target.builder not in _LINKED:
            apart = []
        lines = self._declare(apart, f"{Path(target.path).stem}_objects") if apart else []
        plain = [step for step in steps if step not in apart]
        items = self._sources(plain)
        items += dict.fromkeys(self.variables[s] for s in target.compiles if s in self.variables)
        items += map(syntax.path, target.prebuilt)
        name, naming = _name(target)
        wanted = {**commonest(step.settings for step in plain), **target.settings}
        settings = {**differences(wanted, self.shared), **naming}
        arguments = [syntax.path(name), _one_or_list(items)]
        return "\n".join([*lines, syntax.call(f"env.{target.builder}", arguments, settings)])


def _one_or_list(items: list[str]) -> str | list[str]:
    return items[0] if len(items) == 1 else items


def _name(target: Target) -> tuple[str, Variables]:
    """What to call it, so that SCons gives it the file name that it had."""
    if not target.builder.endswith("Library"):
        return target.path, {}
    folder, name = os.path.split(target.path)
    settings: Variables = {}
    if versioned := re.fullmatch(r"(.+\.so)\.([\d.]+)", name):
        name, settings["SHLIBVERSION"] = versioned[1], versioned[2]
    if not name.startswith("lib"):
        settings["SHLIBPREFIX" if target.builder == "SharedLibrary" else "LIBPREFIX"] = ""
    elif short := re.fullmatch(r"lib((?!lib)[^.]+)\.(a|so)", name):
        name = short[1]
    return os.path.join(folder, name), settings
