"""Writing a project as an SConstruct.

A setting goes on the environment if most targets want it, else on the target, else on an object.
"""

import glob
import itertools
import keyword
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from scons_accel.convert import syntax
from scons_accel.convert.layout import Layout
from scons_accel.convert.model import Compile, Generator, Project, Target, Variables
from scons_accel.convert.sharing import commonest, differences, even_out, of_most

_LINKED = ("Program", "StaticLibrary", "SharedLibrary")
_FEWEST_FOR_GLOB = 3
_COPY_TREE = """

def copy_tree(target, source):
    for entry in Dir(source).glob('*', source=True) + Dir(source).glob('.*', source=True):
        if entry.isdir():
            copy_tree(Dir(target).Dir(entry.name), entry)
        else:
            env.Install(target, entry)

"""


def render(project: Project) -> str:
    project = replace(project, targets=_with_equal_compiles_merged(project))
    even_out(project)
    return _Writer(project).text()


def _with_equal_compiles_merged(project: Project) -> list[Target]:
    """Copies of the targets, in which one source with one set of flags is one step."""
    known: dict[object, Compile] = {}
    targets = []
    for target in project.targets:
        kind = target.builder if target.builder not in ("Program", "StaticLibrary") else ""
        steps = []
        for step in target.compiles:
            # Two equal Fortran commands may have read different modules.
            apart = step if project.old_build and step.language == "fortran" else None
            key = (kind, apart, step.source, *sorted(step.settings.items()))
            steps.append(known.setdefault(key, replace(step, settings=dict(step.settings))))
        # Constructors run in the order of the objects. Where there are none, a Glob can sort them.
        if not project.old_build or all(step.language in ("c", "fortran") for step in steps):
            steps.sort(key=lambda step: (*_kind_of_file(step.source), step.source))
        targets.append(replace(target, compiles=steps))
    return targets


def _kind_of_file(path: str) -> tuple[str, str]:
    return os.path.dirname(path), os.path.splitext(path)[1]


class _Writer:
    def __init__(self, project: Project) -> None:
        self.project, self.layout = project, Layout(project)
        self.users: defaultdict[Compile, list[Target]] = defaultdict(list)
        self.before: defaultdict[Compile, set[Compile | None]] = defaultdict(set)
        for target in project.targets:
            for before, step in zip([None, *target.compiles], target.compiles, strict=False):
                self.users[step].append(target)
                self.before[step].add(before)
        self.shared = of_most(
            [{**commonest(s.settings for s in t.compiles), **t.settings} for t in project.targets]
        )
        self.shared.pop("SONAME", None)
        self.variables: dict[Compile, str] = {}

    def text(self) -> str:
        project = self.project
        start = "tools=['default', 'accel']"
        lines = [syntax.call("env = Environment", [start], differences(self.shared, {}))]
        for variant in self.layout.variants:
            objects, sources = map(syntax.path, variant)
            lines.append(f"# A source named in {objects} is read from {sources}.")
            lines.append(f"VariantDir({objects}, {sources}, duplicate=False)")
        lines += map(self._generator, project.generators)
        for target in project.targets:
            lines += self._target(target)
            if target.also_reads:
                files = _one_or_list(list(map(syntax.path, target.also_reads)))
                lines.append(syntax.call("env.Depends", [syntax.path(target.path), files], {}))
        lines += self._copies()
        made = [*(t.path for t in project.targets), *(copy.target for copy in project.copies)]
        if outside := [path for path in made if path.startswith(("../", "/"))]:
            lines.append(syntax.call("Default", ["'.'", *map(syntax.path, outside)], {}))
        return "\n".join(lines) + "\n"

    def _generator(self, generator: Generator) -> str:
        top = re.compile(re.escape(self.project.top) + r"(?![\w.+-])")
        lines = [repr(top.sub("${TOP}", line.replace("$", "$$"))) for line in generator.lines]
        arguments = [
            _one_or_list(list(map(syntax.path, generator.targets))),
            _one_or_list(list(map(syntax.path, generator.sources))),
            _one_or_list(lines),
        ]
        if any(map(top.search, generator.lines)):
            arguments.append("TOP=Dir('#').abspath")
        return syntax.call("env.Command", arguments, {})

    def _copies(self) -> Iterator[str]:
        by_folder = defaultdict(list)
        trees = [c for c in self.project.copies if Path(self.project.top, c.source).is_dir()]
        if trees:
            yield _COPY_TREE
        for copy in self.project.copies:
            folder, name = os.path.split(copy.target)
            if copy in trees:
                yield syntax.call("copy_tree", [repr(copy.target), repr(copy.source)], {})
            elif name == os.path.basename(copy.source):
                by_folder[folder or "."].append(copy.source)
            else:
                yield syntax.call(
                    "env.InstallAs", [*map(syntax.path, (copy.target, copy.source))], {}
                )
        for folder, files in by_folder.items():
            items = self._files(sorted(files, key=lambda f: (*_kind_of_file(f), f)), lambda f: f)
            yield syntax.call("env.Install", [syntax.path(folder), _one_or_list(items)], {})

    def _files(self, paths: list[str], placed: Callable[[str], str]) -> list[str]:
        """In their order. A Glob stands for a run of them that is most of a folder's, sorted."""
        items = []
        for (folder, suffix), run in itertools.groupby(paths, _kind_of_file):
            files = list(run)
            pattern = os.path.join(folder, f"*{suffix}")
            there = set(glob.glob(pattern, root_dir=self.project.top))
            others = sorted(there.difference(files))
            if (
                len(files) >= _FEWEST_FOR_GLOB + 2 * len(others)
                and files == sorted(there.intersection(files))
                and suffix
                and not re.search(r"[][*?$#]", "".join([folder, *others]))
                and not any(_kind_of_file(path) == (folder, suffix) for path in self.layout.made)
            ):
                excluded = ", ".join(syntax.path(placed(other)) for other in others)
                tail = f", exclude=[{excluded}]" if others else ""
                items.append(f"Glob({syntax.path(placed(pattern))}{tail})")
            else:
                items += [syntax.path(placed(file)) for file in files]
        return items

    def _sources(self, steps: list[Compile]) -> list[str]:
        return self._files([step.source for step in steps], self.layout.placed)

    def _declare(self, steps: list[Compile], hint: str) -> Iterator[str]:
        """Statements that put these steps' objects in a new variable."""
        stem = re.sub(r"\W", "_", hint, flags=re.ASCII).lower()
        if not stem.isidentifier() or keyword.iskeyword(stem) or stem == "env":
            stem = f"objects_{stem}"
        taken = set(self.variables.values())
        names = itertools.chain([stem], (f"{stem}{n}" for n in itertools.count(2)))
        name = next(name for name in names if name not in taken)
        self.variables.update(dict.fromkeys(steps, name))
        builder = "SharedObject" if self.users[steps[0]][0].builder == "SharedLibrary" else "Object"
        runs = itertools.groupby(
            steps, lambda s: (self.layout.names.get(s), differences(s.settings, self.shared))
        )
        for index, ((object_name, own), run) in enumerate(runs):
            arguments = [*map(syntax.path, filter(None, [object_name]))]
            sources = _one_or_list(self._sources(list(run)))
            start = f"{name} {'+=' if index else '='} env.{builder}"
            yield syntax.call(start, [*arguments, sources], own)

    def _runs(self, target: Target, plain: list[Compile]) -> list[list[Compile]]:
        """The target's steps, cut wherever two cannot be named together in all that link them."""
        runs: list[list[Compile]] = []
        for step in target.compiles:
            last = runs[-1][-1] if runs else None
            if (
                last
                and self.before[step] == {last}
                and self.users[step] == self.users[last]
                and (step in plain) == (last in plain)
            ):
                runs[-1].append(step)
            else:
                runs.append([step])
        return runs

    def _target(self, target: Target) -> Iterator[str]:
        plain = target.compiles
        if target.builder in _LINKED:
            own = [step for step in plain if len(self.users[step]) == 1]
            given = {**self.shared, **commonest(step.settings for step in own)}
            own = [step for step in own if step not in self.layout.names]
            plain = [step for step in own if not differences(step.settings, given)]
        items = []
        for run in self._runs(target, plain):
            if run[0] in plain:
                items += self._sources(run)
                continue
            if run[0] not in self.variables:
                hint = Path(run[0].source).stem
                if run[1:]:
                    is_common = len(self.users[run[0]]) > 1
                    hint = "common" if is_common else f"{Path(target.path).stem}_objects"
                yield from self._declare(run, hint)
            items.append(self.variables[run[0]])
        items += map(syntax.path, target.prebuilt)
        name, naming = _name(target)
        wanted = {**commonest(step.settings for step in plain), **target.settings}
        settings = {**differences(wanted, self.shared), **naming}
        yield syntax.call(
            f"env.{target.builder}", [syntax.path(name), _one_or_list(items)], settings
        )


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
