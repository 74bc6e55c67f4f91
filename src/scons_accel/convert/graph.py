"""From a build's commands to targets: which objects each link or archive is made of."""

import fnmatch
import glob
import os
import re
from pathlib import Path

from scons_accel.convert import compiling, drivers, linking
from scons_accel.convert.file_steps import FileSteps
from scons_accel.convert.invocation import Invocation
from scons_accel.convert.make_output import Rule
from scons_accel.convert.model import Compile, Project, Target, Variables
from scons_accel.convert.paths import Paths
from scons_accel.convert.recipes import Command
from scons_accel.source.suffixes import HEADERS, language_of

# Commands that SCons has no need of.
_CHORE = re.compile(r":|echo|printf|mkdir|rm|rmdir|touch|true|false|set|sleep|ls|pwd|.*ranlib.*")
_ARCHIVER = re.compile(r"(.*-)?ar(-[\d.]+)?")
_LONGEST_SHOWN = 100


class Graph:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._objects: dict[str, list[Compile]] = {}
        """Empty for the result of a device link, which the tool makes where it is needed."""
        self._device_links: dict[str, Variables] = {}
        self._targets: dict[str, Target] = {}
        self._files = FileSteps(project, self._targets)
        self._path = Paths(project.top, project.top)

    @property
    def products(self) -> list[str]:
        return [*self._objects, *self._targets]

    def add(self, rule: Rule) -> None:
        work = []
        for command in rule.commands:
            self._path = Paths(self._project.top, command.folder)
            if command.program == "mkdir":
                self._files.folders.update(map(self._path, command.words[1:]))
            if not _CHORE.fullmatch(command.program) or set(command.outputs) - {os.devnull}:
                work.append(command)
        is_only_copies = work and all(c.program == "cp" and not c.condition for c in work)
        if not (is_only_copies or any(map(_compiles, work))) and self._files.generator(rule, work):
            return
        for command in work:
            if command.condition or not self._carry_over(command):
                self._project.notes.append(f"{rule.place}: {self._left_out(command)}")
            else:
                self._note_unknown(rule, command)

    def _note_unknown(self, rule: Rule, command: Command) -> None:
        for word in command.unknown:
            self._project.notes.append(
                f"{rule.place}: {word} is left out, since only a shell knows its value."
            )
        for name in (setting.partition("=")[0] for setting in command.exported):
            self._project.notes.append(
                f"{rule.place}: The recipe sets {name}. If {command.program} needs that, set"
                f" env['ENV']['{name}']."
            )

    def _left_out(self, command: Command) -> str:
        shown = command.text
        shown = shown if len(shown) < _LONGEST_SHOWN else shown[:_LONGEST_SHOWN] + "..."
        if command.condition:
            return f"`{shown}` is left out, since it depends on `{command.condition[:60]}`."
        program = (
            Paths(self._project.top, command.folder)(command.words[0]) if command.words else ""
        )
        how = f"scons run={program}" if program in self._targets else "env.Command"
        return f"`{shown}` is left out. For that, use {how}"

    def _carry_over(self, command: Command) -> bool:
        self._path = Paths(self._project.top, command.folder)
        if command.words and (driver := drivers.identify(command.words[0])):
            notes: list[str] = []
            if is_understood := self._compiler(Invocation(command, driver, self._path, notes)):
                self._project.notes += notes
            return is_understood
        if _ARCHIVER.fullmatch(command.program):
            return self._archive(command.words[1:])
        if command.program == "cp":
            return self._files.copy(command, self._paths)
        if command.program == "ln":
            return self._is_library_link(command.words[1:])
        return command.program == "mv" and self._move(command.words[1:])

    def _paths(self, words: list[str]) -> list[str]:
        """Patterns match what is there and what will have been built."""
        paths = []
        for word in words:
            path = self._path(word)
            matches = []
            if re.search(r"[*?]", word):
                built = [p for p in self._objects if p.count(os.sep) == path.count(os.sep)]
                matches = fnmatch.filter(built, path) or glob.glob(path, root_dir=self._project.top)
            paths += sorted(matches) or [path]
        return paths

    def _compiler(self, call: Invocation) -> bool:
        is_precompiled_header = call.language.endswith("-header")
        if call.switches & {"-M", "-MM", "--version"} or is_precompiled_header:
            return True
        files = self._paths(call.files)
        if not (files or call.link.libraries) or call.switches & {"-E", "-S"}:
            return False
        if call.gpu.mode == "device-link":
            path = call.default_output("a_dlink.o")
            self._objects[path] = []
            self._device_links[path] = linking.device_link_settings(call)
            return True
        if "-c" in call.switches or call.gpu.mode in ("ptx", "cubin", "fatbin"):
            return self._compile(call, files)
        for source in filter(language_of, files):
            self._objects[source] = [compiling.step(call, source)]
        builder = "SharedLibrary" if "-shared" in call.switches else "Program"
        builder = "StaticLibrary" if call.gpu.mode == "lib" else builder
        target = self._target(builder, call.default_output("a.out"), files)
        if "-r" in call.switches:
            self._objects[target.path] = self._targets.pop(target.path).compiles
        elif builder != "StaticLibrary":
            linking.describe(call, target, self._targets)
            for file in files:
                target.settings |= self._device_links.get(file, {})
        return True

    def _compile(self, call: Invocation, files: list[str]) -> bool:
        if not files or not all(map(language_of, files)):
            return False
        for source in files:
            step = compiling.step(call, source)
            path = call.default_output(f"{Path(source).stem}.{call.gpu.mode or 'o'}")
            if call.gpu.mode:
                self._targets[path] = Target(call.gpu.mode.title(), path, [step])
            else:
                step.object, self._objects[path] = path, [step]
        return True

    def _target(self, builder: str, path: str, files: list[str]) -> Target:
        old = self._targets.get(path)
        # `ar r` adds to an archive; a link starts afresh.
        target = old if old and builder == "StaticLibrary" else Target(builder, path, [])
        known = {step.object for step in target.compiles} - {""}
        for file in dict.fromkeys(files):
            if file in self._objects:
                target.compiles += [s for s in self._objects[file] if s.object not in known]
            elif not file.endswith((*HEADERS, ".mod")):
                target.prebuilt.append(file)
        self._targets[path] = target
        return target

    def _archive(self, words: list[str]) -> bool:
        files = self._paths([word for word in words[1:] if not word.startswith("-")])
        if len(files) > 1 and re.search("[rq]", " ".join(words[: -len(files)] or words[:1])):
            self._target("StaticLibrary", files[0], files[1:])
            return True
        return len(files) == 1 and words[0].lstrip("-") == "s"

    def _is_library_link(self, words: list[str]) -> bool:
        """SCons links libk.so and the soname to libk.so.1.2 by itself."""
        link = self._path(words[-1]) if words else ""
        return ".so" in link and any(path.startswith(f"{link}.") for path in self._targets)

    def _move(self, words: list[str]) -> bool:
        *files, to = self._paths([word for word in words if not word.startswith("-")]) or [""]
        if not files or not all(file in self._objects or file in self._targets for file in files):
            return False
        into = len(files) > 1 or words[-1].endswith("/") or self._files.is_folder(to)
        for file in files:
            path = os.path.normpath(os.path.join(to, os.path.basename(file))) if into else to
            if file in self._targets:
                self._targets[path] = self._targets.pop(file)
                self._targets[path].path = path
            else:
                self._objects[path] = self._objects.pop(file)
        return True

    def finish(self) -> Project:
        project = self._project
        project.targets = list(self._targets.values())
        for target in project.targets:
            linking.settle_paths(target, project.top)
        used = set(project.compiles)
        for path, steps in self._objects.items():
            if len(steps) == 1 and steps[0].object and steps[0] not in used:
                project.targets.append(Target("Object", path, steps))
        made = {*self._targets, *project.files, *project.generated}
        needed = [step.source for step in project.compiles]
        needed += [file for target in project.targets for file in target.prebuilt]
        needed += [copy.source for copy in project.copies]
        needed += [file for generator in project.generators for file in generator.sources]
        for file in needed:
            if file not in made and not os.path.exists(os.path.join(project.top, file)):
                project.notes.append(f"{file} does not exist yet. Make it with env.Command.")
        return project


def _compiles(command: Command) -> bool:
    """Preprocessing into a file is no compile."""
    is_compiler = command.words and drivers.identify(command.words[0]) and "-E" not in command.words
    return bool(is_compiler or _ARCHIVER.fullmatch(command.program))
