"""Every patch of SCons, and every use of its private names. They hold for SCons 4.8 to 4.11.

A patch is process-wide, so each asks a callback whether the target is one of ours.
"""

import contextlib
import copy
import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import SCons.Action
import SCons.Builder
import SCons.CacheDir
import SCons.Node
import SCons.Node.FS
import SCons.SConf
import SCons.SConsign
import SCons.Script
import SCons.Script.Main
import SCons.Taskmaster.Job
import SCons.Util
import SCons.Warnings

from scons_accel.system.walk import reached
from scons_accel.tool.types import Env, Node

_WAKE_SECONDS = 0.2


def _wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` is given the stock function, and then its arguments."""
    stock = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: wrapper(stock, *arguments, **options))


# The course of a run.


def is_reading_scripts() -> bool:
    return bool(SCons.Script.sconscript_reading)


def sconsign_name() -> str:
    """The signature database's path, without its suffix."""
    return str(SCons.SConsign.DB_Name or SCons.SConsign.current_sconsign_filename())


def scripts_read() -> frozenset[str]:
    """The paths of the SConstruct and the SConscripts, also in a variant's source folder."""
    nodes = list(SCons.Node.SConscriptNodes)
    return frozenset(each.rfile().abspath for node in nodes for each in (node, node.srcnode()))


def build_only(nodes: list[Node | str]) -> None:
    """Build these, and the targets named on the command line, instead of the defaults."""
    targets = SCons.Script.BUILD_TARGETS
    targets[:] = [*SCons.Script.COMMAND_LINE_TARGETS, *nodes]
    targets._add_Default = targets._clear = targets._do_nothing


def resolve_typed_targets(resolve: Callable[[str], Node | None]) -> None:
    """Let `resolve` say first what a target on the command line means. Scripts do not see it."""

    def lookup(name: str, **context: object) -> Node | None:
        return resolve(name) if "curdir" in context else None  # Only SCons's main passes that.

    SCons.Node.arg2nodes_lookups.insert(0, lookup)


def keep_going() -> None:
    """As if -k had been typed, which SetOption cannot do."""
    SCons.Script.Main.OptionsParser.values.keep_going = True


def before_build(callback: Callable[[list[Node]], None]) -> None:
    """Give `callback` the nodes that are to be built, before any of them is looked at.

    Callbacks are called in the order in which they were given.
    """

    def start(stock: Any, master: object, targets: list[Node], *more: Any, **options: Any) -> None:
        stock(master, targets, *more, **options)
        callback(targets)

    _wrap(SCons.Taskmaster.Taskmaster, "__init__", start)


def start_first(choose: Callable[[list[Node]], list[Node]]) -> None:
    """Let `choose` say which of the nodes that a parallel build still needs are looked at next.

    It is asked once, when the first job has been found, so a no-op pays nothing. SCons holds the
    taskmaster's lock then, and still builds what a chosen node depends on before the node.
    """

    def found_job(stock: Any, jobs: Any) -> None:
        if jobs.max_workers > 1 and not hasattr(jobs, "accel_ordered"):
            jobs.accel_ordered, master = True, jobs.taskmaster
            needed = reached([*master.original_top, *master.candidates], _known_children)
            pending = [node for node in needed if node.get_state() == SCons.Node.no_state]
            # An error here would end this thread. SCons reports it when it gets to the node.
            with contextlib.suppress(Exception):
                master.candidates.extend(reversed(choose(pending)))  # It is a stack.
        stock(jobs)

    _wrap(SCons.Taskmaster.Job.NewParallel, "_maybe_start_worker", found_job)


def needed_nodes(roots: list[Node]) -> list[Node]:
    """What a build of these will visit, as far as that is known without a scan."""
    return list(reached(roots, _children))


def _known_children(node: Any) -> list[Node]:
    """What SCons is sure to visit for this node, as far as that is known without a scan."""
    return [] if node.get_state() > SCons.Node.pending else _children(node)


def _children(node: Any) -> list[Node]:
    is_folder = node.has_builder() and node.builder is SCons.Node.FS.get_MkdirBuilder()
    children = [*node.all_children(scan=False), *(_entries(node) if is_folder else ())]
    wanted = [child for child in children if child not in (node.ignore_set or ())]
    return [*(node.prerequisites or ()), *wanted]


def around_each_job(wrapper: Callable[[Callable[[], None], list[Node]], None]) -> None:
    """Have `wrapper` run every build job. It is given the targets too."""
    task = SCons.Script.Main.BuildTask
    _wrap(task, "execute", lambda stock, self: wrapper(lambda: stock(self), self.targets))


def on_interrupt(callback: Callable[[], object]) -> None:
    """Python handles a signal only when its main thread runs, and the kernel may give the signal
    to a worker. So the main thread, which waits for the workers, is made to wake now and then."""

    def join(stock: Any, worker: threading.Thread) -> None:
        while worker.is_alive():
            stock(worker, _WAKE_SECONDS)

    _wrap(SCons.Taskmaster.Job.NewParallel.Worker, "join", join)
    _wrap(SCons.Taskmaster.Job.InterruptState, "set", lambda stock, self: (stock(self), callback()))


def after_writing_signatures(callback: Callable[[], object]) -> None:
    """Not when Configure writes them."""
    _wrap(SCons.SConsign, "write", lambda stock: (stock(), is_reading_scripts() or callback()))


def after_loading_tool(name: str, callback: Callable[[Env], object]) -> None:
    """Have `callback` follow one of SCons's own tools, in each environment that loads it later."""
    tool = importlib.import_module(f"SCons.Tool.{name}")
    _wrap(tool, "generate", lambda stock, env, **options: (stock(env, **options), callback(env)))


def add_configure_check(name: str, test: Callable[..., bool]) -> None:
    def method(conf: Any, *arguments: Any, **options: Any) -> Any:
        return conf.TestWrapper(test, conf)(*arguments, **options)

    setattr(SCons.SConf.SConfBase, name, method)


# When a target is built.


def when_up_to_date(why_stale: Callable[[Node], str | None]) -> None:
    """Have a target that SCons finds up to date built all the same, if `why_stale` has a reason."""

    def is_up_to_date(stock: Any, node: Node) -> bool:
        if not stock(node):
            return False
        node.attributes.accel_stale = why_stale(node)
        return not node.attributes.accel_stale

    def explain(stock: Any, node: Node) -> Any:
        reason = getattr(node.attributes, "accel_stale", None)
        return f"rebuilding `{node}' because {reason}\n" if reason else stock(node)

    _wrap(SCons.Node.FS.File, "is_up_to_date", is_up_to_date)
    _wrap(SCons.Node.FS.File, "explain", explain)


def forget_signature(node: Any) -> None:
    """Have SCons ask again for the signature of a target's action."""
    node.get_executor().cleanup()
    node.del_binfo()


def around_cachedir(name: str, wrapper: Callable[[Node, Callable[[str], bool]], bool]) -> None:
    """Wrap CacheDir's `retrieve` or `push`, which `wrapper` calls with an addition to the key."""

    def with_key(stock: Any, cache: object, node: Any, addition: str) -> Any:
        if not addition:
            return stock(cache, node)
        key = node.get_cachedir_bsig()
        node.cachesig = SCons.Util.hash_collect([key, addition])
        try:
            return stock(cache, node)
        finally:
            node.cachesig = key

    def call(stock: Any, cache: object, node: Node) -> bool:
        return wrapper(node, lambda addition: with_key(stock, cache, node, addition))

    _wrap(SCons.CacheDir.CacheDir, name, call)


def when_declared_again(is_harmless: Callable[[Node, Env], bool]) -> None:
    """Spare the warning that a second environment declares a target, where `is_harmless`."""

    def check(stock: Any, builder: object, env: Env, targets: list[Node], sources: object) -> None:
        enabled = SCons.Warnings._enabled[:]
        if targets and targets[0].has_explicit_builder() and is_harmless(targets[0], env):
            SCons.Warnings.suppressWarningClass(SCons.Warnings.DuplicateEnvironmentWarning)
        try:
            stock(builder, env, targets, sources)
        finally:
            SCons.Warnings._enabled[:] = enabled

    _wrap(SCons.Builder, "_node_errors", check)


# Builders and nodes.


def own_builder(env: Env, name: str) -> Any:
    """Give the environment a copy of a builder, which a Clone shares with its original.

    Returns the builder itself, without the proxy that an object builder has around it.
    """
    shared = env["BUILDERS"][name]
    own = builder = copy.copy(getattr(shared, "builder", shared))
    builder._memo = {}
    if isinstance(shared, SCons.Builder.CompositeBuilder):
        actions = SCons.Builder.DictCmdGenerator(shared.cmdgen, shared.cmdgen.source_ext_match)
        builder.action = SCons.Action.CommandGeneratorAction(actions, {})
        own = SCons.Builder.CompositeBuilder(builder, actions)
    for alias in [alias for alias, each in env["BUILDERS"].items() if each is shared]:
        env["BUILDERS"][alias] = own
    return builder


def allow_linker_options_in_libs(env: Env) -> None:
    """So that -Wl,--whole-archive can stand among the libraries. SCons would put -l before it."""
    stock = env["_stripixes"]

    def library_flags(prefix: str, libs: Any, *more: Any) -> Any:
        if "-Wl," not in str(libs):
            return stock(prefix, libs, *more)
        flags: list[Any] = []
        for entry in SCons.Util.flatten(libs):
            flags += [entry] if str(entry).startswith("-Wl,") else stock(prefix, [entry], *more)
        return flags

    env["_stripixes"] = library_flags


def own_variables(env: Any) -> Iterable[str]:
    """The names in an environment; of one target's environment, only those that it overrides."""
    names: Iterable[str] = env.__dict__.get("overrides") or env.Dictionary()
    return names


def files_under(folder: Node) -> Iterator[Node]:
    """Every file there that the scripts have named."""
    return (node for node in reached([folder], _entries) if not hasattr(node, "entries"))


def _entries(node: Node) -> list[Node]:
    return [each for name, each in getattr(node, "entries", {}).items() if name.strip(".")]


def all_files(env: Env) -> Iterator[Node]:
    return files_under(env.Dir(os.sep))


def known_node(top: Node, path: str) -> Node | None:
    """Looking does not declare it, so SCons will not take it for a source."""
    node: Node | None = top.root._lookupDict.get(os.path.normpath(os.path.join(top.abspath, path)))
    return node


def node_memo(node: Any) -> dict[str, Any]:
    """SCons empties it when it builds the file, but also when it has only looked at it."""
    memo: dict[str, Any] = node._memo
    return memo


def installed_files() -> list[Node]:
    """The targets of Install, InstallAs and InstallVersionedLib."""
    return list(getattr(sys.modules.get("SCons.Tool.install"), "_INSTALLED_FILES", ()))


def give_up_name(node: Any, new_name: str) -> Node:
    """Rename a declared target within its folder. Returns a fresh node of the old name."""
    old_name, by_path = node.name, node.dir.root._lookupDict
    del node.dir.entries[old_name], by_path[node.get_labspath()]
    node.name = new_name
    node.dir.entries[new_name] = by_path[node.get_labspath()] = node
    node.clear_memoized_values()
    fresh: Node = node.dir.File(old_name)
    return fresh


def add_target(first: Any, node: Any) -> None:
    """Make `node` a further target of the command that builds `first`, which has yet to run."""
    executor = first.get_executor()
    _drop_gates(node)
    node.builder_set(first.builder)
    node.env_set(first.env)
    node.cwd = first.cwd
    node.add_source(first.sources)
    node.set_executor(executor)
    node.implicit = None
    node.clear_memoized_values()
    executor.batches[0].targets = [*executor.batches[0].targets, node]


def remove_target(node: Any) -> None:
    """The reverse of `add_target`."""
    if batches := getattr(getattr(node, "executor", None), "batches", None):
        batches[0].targets = [target for target in batches[0].targets if target is not node]
    node.builder_set(None)
    node.sources, node.sources_set, node.implicit = [], set(), None
    node.clear()
    node.set_state(SCons.Node.no_state)


def scan_again(node: Node) -> None:
    """Have SCons ask once more what a target depends on, unless its command has started."""
    if node.get_state() <= SCons.Node.pending:
        for target in node.get_executor().get_all_targets():
            target.implicit = None


class Gate(SCons.Node.Node):  # type: ignore[misc]
    """Calls back once some nodes are up to date, before anything that depends on it goes on.

    SCons itself scans a target again only after a dependency has been rebuilt.
    """

    def __init__(self, nodes: list[Node], callback: Callable[[], None]) -> None:
        super().__init__()
        self.add_dependency(nodes)
        self._callbacks = [callback]

    def visited(self) -> None:
        while self._callbacks:
            self._callbacks.pop()()

    def __str__(self) -> str:
        return "generated Fortran sources"


def hold_until(node: Any, nodes: list[Node], callback: Callable[[], None]) -> None:
    """Keep SCons from taking a file without a builder for a source, until `callback` has run."""

    def release() -> None:
        if not node.has_builder():
            _drop_gates(node)
            callback()

    node.add_dependency([Gate(nodes, release)])


def _drop_gates(node: Any) -> None:
    node.depends = [each for each in node.depends or () if not isinstance(each, Gate)]
    node.depends_set = set(node.depends)
    node._children_reset()
