"""Extending an environment's builders with .cu, .cl and Fortran sources."""

import functools
import os
import shlex
from collections.abc import Callable
from typing import Any

import SCons.Tool
from SCons.Action import Action, CommandGeneratorAction
from SCons.Builder import Builder, DictEmitter
from SCons.Defaults import SharedObjectEmitter, StaticObjectEmitter
from SCons.Tool.linkCommon import smart_link

from scons_accel import __version__, lazy
from scons_accel.plan import cuda_command
from scons_accel.plan.models import opencl
from scons_accel.source.suffixes import CUDA_FORTRAN, SUFFIXES, language_of
from scons_accel.system.files import listing
from scons_accel.tool import build_types, internals, languages, link, settings
from scons_accel.tool.compile import CompileAction, describe
from scons_accel.tool.errors import user_errors
from scons_accel.tool.scanner import SourceScanner
from scons_accel.tool.session import session
from scons_accel.tool.types import Env, Node
from scons_accel.toolchain.cuda.flags import check_paths

_FILE_BUILDERS = {"Ptx": "ptx", "Cubin": "cubin", "Fatbin": "fatbin"}
_LINK_BUILDERS = ("Program", "SharedLibrary", "LoadableModule")


def install(env: Env) -> None:
    if "NVCCCOM" in env and isinstance(env["BUILDERS"]["StaticObject"].action, CompileAction):
        return
    env.SetDefault(
        NVCCCOM="$_NVCC -c -o $TARGET $SOURCES",
        SHNVCCCOM="$_SHNVCC -c -o $TARGET $SOURCES",
        _NVCC=_nvcc("", "object"),
        _SHNVCC=_nvcc("SH", "object"),
        _OPENCL_SIGNATURE=_opencl_signature,
    )
    SCons.Tool.createObjBuilders(env)
    _extend_object_builder(env, "StaticObject", "", StaticObjectEmitter)
    _extend_object_builder(env, "SharedObject", "SH", SharedObjectEmitter)
    for name, kind in _FILE_BUILDERS.items():
        env[f"_NVCC_{kind}"] = _nvcc("", kind)
        env["BUILDERS"][name] = Builder(
            action=CompileAction(Action(f"$_NVCC_{kind} -o $TARGET $SOURCES", "$NVCCCOMSTR")),
            suffix=f".{kind}",
            src_suffix=list(SUFFIXES["cuda"]),
            source_scanner=SourceScanner(SCons.Tool.SourceFileScanner),
            single_source=True,
        )
    for name in filter(env["BUILDERS"].__contains__, _LINK_BUILDERS):
        builder = internals.own_builder(env, name)
        builder.action = link.LinkAction(builder.action, shared=name != "Program")
    internals.allow_linker_options_in_libs(env)
    if env.get("SMARTLINK") is smart_link:
        env["SMARTLINK"] = link.smart_link_with_fortran


def _extend_object_builder(env: Env, name: str, prefix: str, stock_emitter: Any) -> None:
    builder = internals.own_builder(env, name)
    actions = dict.fromkeys(SUFFIXES["cuda"], _action(f"{prefix}NVCCCOM"))
    actions |= dict.fromkeys(SUFFIXES["opencl"], _EMBED)
    for suffix, command in zip(CUDA_FORTRAN, ("F90COM", "F90PPCOM"), strict=True):
        actions[suffix] = _action(prefix + command)
    builder.emitter = _Emitters({**builder.emitter, **dict.fromkeys(actions, stock_emitter)})
    builder.emitter.stock = stock_emitter
    for suffix, action in actions.items():
        env["BUILDERS"][name].add_action(suffix, action)
    by_language = _by_language(env["BUILDERS"][name].cmdgen, _action(f"{prefix}NVCCCOM"))
    builder.action = CompileAction(CommandGeneratorAction(by_language, {}))
    builder.source_scanner = SourceScanner(builder.source_scanner)


def _by_language(by_suffix: Callable[..., Any], nvcc: Any) -> Callable[..., Any]:
    """A generator of actions that gives nvcc the C and C++ sources that are CUDA."""

    def action(target: list[Node], source: list[Node], env: Env, for_signature: bool) -> Any:
        is_cuda = (
            source
            and languages.language_of(source[0], env) == "cuda"
            and source[0].get_suffix() not in SUFFIXES["cuda"]
        )
        return nvcc if is_cuda else by_suffix(target, source, env, for_signature)

    return action


@functools.cache
def _action(variable: str) -> Any:
    return Action(f"${variable}", f"${variable}STR")


@functools.cache
def _nvcc(prefix: str, kind: str) -> Callable[..., Any]:
    """A construction variable for nvcc and its flags."""

    def nvcc(target: Any, source: Any, env: Env, for_signature: bool) -> Any:
        if for_signature:
            # During the build it is in the plan. Before, SCons compares two declarations by this.
            is_reading = internals.is_reading_scripts()
            identity = cuda_command.identity(settings.read_settings(env)) if is_reading else ""
            return f"nvcc {identity} {settings.cxx_flags(prefix)} $NVCCFLAGS"
        check_paths(map(str, [*target, *source]))
        flags = settings.words(env, settings.cxx_flags(prefix), target, source)
        read = settings.read_settings(env, target, source)
        return settings.literal(cuda_command.command(read, flags, str(source[0]), kind))

    return nvcc


class _Emitters(DictEmitter):  # type: ignore[misc]
    """An object builder's emitter for each suffix, also those that later tools add."""

    def __call__(self, target: list[Node], source: list[Node], env: Env) -> Any:
        with user_errors():
            language = languages.language_of(source[0], env) if source else None
        target = [self._named(target[0], source[0]), *target[1:]] if source else target
        # The second may hold one target's overrides.
        envs = {id(each): each for each in (env["BUILDERS"].env, env)}
        session.envs |= envs
        build_types.apply(env)
        if language == "cuda":  # Its compilers are settled when the build starts.
            session.cuda_envs |= envs
        elif language == "fortran":
            lazy.fortran.declare(target[0], source[0].disambiguate(), env)
            return self.stock(target, source, env)
        return super().__call__(target, source, env)

    def _named(self, node: Node, source: Node) -> Node:
        """grid.cl gives grid_cl.o, and grid.cu gives grid_cu.o if another source is named grid."""
        earlier = node.sources[0] if node.sources else source
        clash = earlier is not source and _stem(earlier) == _stem(source)
        if clash and _is_named_after(node, earlier, "cuda"):
            # The other source is generated, so nothing told of it when `node` was named.
            node = internals.give_up_name(node, _longer_name(node, earlier))
        if _is_named_after(node, source, "opencl") or (
            _is_named_after(node, source, "cuda") and (clash or self._has_namesake(source))
        ):
            return node.dir.File(_longer_name(node, source))
        return node

    def _has_namesake(self, source: Node) -> bool:
        """grid.d is seldom D source, and often what -MD wrote for grid.cu itself."""
        stem, listed = _stem(source), _listing(source.dir.srcnode().abspath)
        names = {f"{stem}{suffix}" for suffix in self} - {source.name, f"{stem}.d"}
        return any(name in listed or name in source.dir.entries for name in names)


def _is_named_after(node: Node, source: Node, language: str) -> bool:
    is_beside = language_of(source.name) == language and node.dir is source.dir
    return is_beside and _stem(node) == _stem(source)


def _longer_name(node: Node, source: Node) -> str:
    suffix = source.get_suffix()[1:]
    return f"{_stem(source)}_{suffix.replace('CL', 'cl')}{node.get_suffix()}"


def _stem(node: Node) -> str:
    return str(os.path.splitext(node.name)[0])


@functools.cache
def _listing(folder: str) -> frozenset[str]:
    return frozenset(listing(folder))


def _opencl_signature(target: Any, source: Any, env: Env, for_signature: bool) -> str:
    checker = opencl.checker(settings.read_settings(env))
    return f"{__version__} {checker and checker[1]} $OPENCLFLAGS $_CPPDEFFLAGS $CC $CCFLAGS"


@user_errors()
def _embed(target: list[Node], source: list[Node], env: Env) -> int:
    read, folder = settings.read_settings(env), source[0].dir
    # In a variant folder a generated header is beside `source`, and the others beside its text.
    beside = [folder.get_internal_path(), folder.srcnode().get_internal_path()]
    with lazy.tempfile.TemporaryDirectory(prefix=".cl-", dir=target[0].dir.abspath) as scratch:
        described = describe(target[0], source[0], env, ())._replace(path=str(source[0].rfile()))
        for argv in opencl.embedding_commands(described, beside, scratch, read):
            words, environ = list(map(shlex.quote, argv)), dict(read.shell.environ)
            if status := env["SPAWN"](env["SHELL"], env["ESCAPE"], argv[0], words, environ):
                return int(status)
    return 0


def _describe_embedding(target: list[Node], source: list[Node], env: Env) -> str:
    stock = f"Embedding {source[0]} in {target[0]} as {lazy.opencl_source.symbol(source[0].name)}"
    return env.subst("$OPENCLCOMSTR", 0, target, source) or stock


_EMBED = Action(_embed, strfunction=_describe_embedding, varlist=["_OPENCL_SIGNATURE"])
