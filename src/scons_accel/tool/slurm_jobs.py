"""A job as the scripts and the command line ask for it, and `env.SlurmJob`."""

import functools
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import SCons.Node
from SCons.Action import FunctionAction
from SCons.Builder import Builder
from SCons.Node.FS import Dir, Entry
from SCons.Scanner import ScannerBase
from SCons.Script import ARGUMENTS, COMMAND_LINE_TARGETS, GetLaunchDir
from SCons.Subst import SUBST_RAW
from SCons.Util import flatten

from scons_accel.cluster import modules
from scons_accel.cluster.slurm import client, options, script, words
from scons_accel.cluster.slurm.submission import JobSpec, Submission
from scons_accel.errors import AccelError
from scons_accel.plan import toolchains
from scons_accel.system.digests import digest
from scons_accel.system.walk import reached
from scons_accel.tool import internals, settings
from scons_accel.tool.commands.tasks import declared_children
from scons_accel.tool.errors import user_errors
from scons_accel.tool.session import session
from scons_accel.tool.types import Env, Node
from scons_accel.toolchain.cuda import sanitizer

# Typed on the command line, these are for submit= only: they cannot suit every SlurmJob.
_OF_ONE_PROGRAM = ("name", "output", "args")
_VARIABLE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)[^}]*\})")
_FILES = ("TARGET", "TARGETS", "SOURCE", "SOURCES")
# The options that may change what a program computes. Where and how long it runs do not.
_SHAPE = re.compile(r"ntasks|nodes$|array|input|chdir|export")
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")


def typed(word: str) -> str | None:
    return words.typed(ARGUMENTS, word)


def path_of(node: Node) -> str:
    """Under a VariantDir that does not duplicate, a source stays where it is."""
    path, original = node.rfile().abspath, node.srcnode().rfile().abspath
    return path if node.has_builder() or os.path.exists(path) else original


def require_sbatch(env: Env) -> None:
    client.program("sbatch", {"PATH": f"{env['ENV']['PATH']}:{os.environ.get('PATH', '')}"})


def refuse_job_words(what: str, instead: str) -> None:
    """`what` runs here, so `nodes=4` would do nothing, unless this build also has a job."""
    obeyed = ("args", "launcher", "distribute")
    given = [word for word in words.WORDS if word not in obeyed and typed(word)]
    if given and "submit" not in ARGUMENTS and not is_job_needed():
        raise AccelError(
            f"{given[0]}= is a setting of a Slurm job, and {what} here.",
            f"Leave it out, or type {instead}.",
            f"If the SConstruct has its own use for it, add an empty slurm_{given[0]}=",
        )


class JobRequest:
    """`target` is empty for submit=."""

    def __init__(self, env: Env, target: Sequence[Node], source: Sequence[Node]) -> None:
        self.env, self.target, self.source = env, target, source

    def _typed(self, word: str) -> str | None:
        return None if self.target and word in _OF_ONE_PROGRAM else typed(word)

    def _is_variable(self, text: str) -> bool:
        """SCons would turn a name that it does not know into nothing."""
        match = _VARIABLE.fullmatch(text)
        name = (match[1] or match[2]) if match else None
        return name is not None and (name in _FILES or name in self.env)

    def _expand(self, item: object) -> str:
        """Replace SCons's variables, and leave all else as it is, blanks too."""
        if isinstance(item, SCons.Node.Node):
            return path_of(item.disambiguate())

        def value(match: re.Match[str]) -> str:
            if match[0] == "$$":
                return "$"
            if not self._is_variable(match[0]):
                return match[0]
            return self.env.subst(match[0], SUBST_RAW, self.target, self.source)

        return _VARIABLE.sub(value, str(item))

    def _set(self, word: str) -> str | None:
        items = flatten([self.env.get(f"SLURM_{word.upper()}")])
        return ",".join(self._expand(item) for item in items if item is not None) or None

    def declared_words(self, word: str) -> Iterator[str]:
        """A string is split as a shell would. An item of a list is one word."""
        name = f"SLURM_{word.upper()}"
        value = self.env.get(name)
        items = words.split(name, value) if isinstance(value, str) else flatten([value])
        for item in items:
            if isinstance(item, str) and self._is_variable(item):
                lines = self.env.subst_list(item, SUBST_RAW, self.target, self.source)
                yield from map(str, flatten(lines))
            elif item is not None:
                yield self._expand(item)

    def words_of(self, word: str) -> list[str]:
        given = self._typed(word)
        return words.split(f"{word}=", given) if given else list(self.declared_words(word))

    def launcher(self) -> list[str] | None:
        command = self.words_of("launcher")
        return [] if command == ["none"] else command or None

    def completed(self, launcher: list[str]) -> list[str]:
        """A launcher as it is run."""
        if (at := sanitizer.position(launcher)) is None:
            return launcher
        read = settings.read_settings(self.build_env())
        toolkit = toolchains.optional_toolkit(read)
        return sanitizer.completed(launcher, at, toolkit, read.shell.with_modules)

    def build_env(self) -> Env:
        """The one that the program is built in."""
        return self.source[0].get_build_env() if self.source[0].has_builder() else self.env

    def environ(self) -> dict[str, str]:
        return {**settings.shell(self.build_env()).environ, **settings.shell(self.env).environ}

    def tuning(self) -> dict[str, str]:
        """What ENV sets for the run-time libraries."""
        return {
            name: value for name, value in self.environ().items() if script.TUNING.fullmatch(name)
        }

    def sbatch_options(self) -> options.Options:
        words.check_names(ARGUMENTS, self.env.Dictionary())
        declared, top = list(self.declared_words("sbatch")), self.env.Dir("#").abspath
        given = words.split("sbatch=", typed("sbatch") or "")
        return {
            **options.from_shell(os.environ),
            **words.sbatch_options(declared, self._set, top),
            **words.sbatch_options(given, self._typed, GetLaunchDir()),
        }

    def spec(self) -> JobSpec:
        launcher = self.launcher()
        program, arguments = path_of(self.source[0]), self.words_of("args")
        return self.spec_for(program, arguments, launcher and self.completed(launcher))

    def spec_for(self, program: str, arguments: list[str], launcher: list[str] | None) -> JobSpec:
        needed = _needed([*self.source, self.env.File("#SConstruct")])
        return JobSpec(
            program,
            arguments,
            launcher,
            self.sbatch_options(),
            self.environ(),
            self.tuning(),
            modules.loaded(settings.shell(self.build_env()).with_modules),
            self.env.Dir("#").abspath,
            [str(node) for node in needed],
        )


def declare(env: Env, target: Any, source: Any, **overrides: Any) -> list[Node]:
    """Make `target` by running the first source, a program, as a Slurm job."""
    if not flatten(target or []) or not flatten(source or []):
        raise AccelError(
            "SlurmJob needs the files that the job makes, and a program.",
            "For example: env.SlurmJob('out.dat', [program, 'in.dat'], SLURM_ARGS='$TARGET')",
        )
    results = _builder()(env, target, source, **overrides)
    named = flatten([overrides.get("SLURM_ARGS", env.get("SLURM_ARGS"))])
    files = [item for item in named if isinstance(item, SCons.Node.Node) and item not in results]
    env.Depends(results, files)
    env.Precious(results)  # They are removed only once it is certain that a job is wanted.
    session.job_results.update(results)
    return list(results)


def is_job_needed() -> bool:
    """Whether this build takes in a SlurmJob."""
    return not session.job_results.isdisjoint(_needed(session.roots))


def _needed(nodes: Sequence[Node]) -> list[Node]:
    """These nodes and all that they need, but not what is merely in a folder."""
    return reached(nodes, lambda node: [] if isinstance(node, Dir) else node.children(False))


@functools.cache
def _builder() -> Any:
    internals.before_build(_keep_out_of_folders)
    return Builder(
        action=_JobAction(_run, {"strfunction": _describe}),
        source_factory=Entry,
        target_scanner=ScannerBase(_libraries, name="SlurmJob"),
    )


def _libraries(result: Node, env: Env, path: object) -> list[Node]:
    """A program stays the same when a shared library of the project changes. Results do not.

    Programs among the inputs count too, since a wrapper script may start them.
    """
    first, *inputs = declared_children(result)
    programs = [n for n in inputs if n.has_builder() and n.builder.get_name(n.env) == "Program"]
    return [lib for node in (first, *programs) for lib in shared_libraries(node.disambiguate())]


def shared_libraries(program: Node) -> list[Node]:
    """Those that SCons knows the program to link, also through one another."""

    def linked(node: Node) -> list[Node]:
        children = node.children() if node.has_builder() else []
        return [child for child in children if _SHARED_LIBRARY.search(str(child))]

    return reached([program], linked)[1:]


def _describe(target: list[Node], source: list[Node], env: Env) -> str:
    command = [str(source[0]), *JobRequest(env, target, source).words_of("args")]
    return f"Slurm job for {target[0]}: {shlex.join(command)}"


class _JobAction(FunctionAction):  # type: ignore[misc]
    @user_errors()
    def get_presig(self, target: Any, source: Any, env: Env, executor: Any = None) -> bytes:
        """Without the code of the action, so that a new release of ours reruns no job."""
        job = JobRequest(env, target, source)
        shape = {name: text for name, text in job.sbatch_options().items() if _SHAPE.match(name)}
        loaded = settings.read_settings(job.build_env()).get("MODULES")
        return digest([job.words_of("args"), job.launcher(), shape, job.tuning(), loaded]).encode()


@user_errors()
def _run(target: list[Node], source: list[Node], env: Env) -> None:
    if set(target).isdisjoint(_needed(session.roots)):
        raise AccelError(
            f"{target[0]} is needed, and is made by a Slurm job that was not asked for.",
            f"To run the job: scons {shlex.quote(str(target[0]))}",
        )
    job = JobRequest(env, target, [node.disambiguate() for node in source]).spec()
    paths = [node.abspath for node in target]
    Submission(job, job.project, paths[0]).make(paths, session.slots())


def _keep_out_of_folders(roots: list[Node]) -> None:
    """Building a folder, as a plain `scons` does, leaves out jobs and all that needs them.

    A folder that was typed, and holds nothing else, does ask for them.
    """

    @functools.cache
    def needs_job(node: Node) -> bool:
        if node in session.job_results or node in entered:
            return node in session.job_results
        entered.add(node)
        return any(map(needs_job, declared_children(node)))

    entered: set[Node] = set()  # So that it is SCons that reports a cycle.
    for folder in [n for n in reached(roots, declared_children) if isinstance(n, Dir)]:
        inside = [node for node in internals.files_under(folder) if node.has_builder()]
        held = list(filter(needs_job, inside))
        is_typed = folder in roots and COMMAND_LINE_TARGETS and "." not in COMMAND_LINE_TARGETS
        if is_typed and folder is not folder.fs.Top and len(held) == len(inside):
            session.roots += held
        else:
            for node in held:
                node.dir.add_ignore([node])
