"""Running commands: on another node if the build is distributed, and nvcc as stages."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from SCons.Platform.posix import subprocess_spawn
from SCons.Script import GetOption

from scons_accel import lazy
from scons_accel.inputs.ledger import Compiling
from scons_accel.plan import cuda_host, toolchains
from scons_accel.plan.settings import Settings
from scons_accel.system.cache import read_only_caches
from scons_accel.system.messages import has_colours, say_once, show
from scons_accel.system.shellwords import plain_words
from scons_accel.tool.session import session
from scons_accel.tool.types import Env, Spawn

# SCons gives the shell a whole command as one argument, and Linux allows 128 KiB for one.
_LONGEST_ARGUMENT = 120_000
_FOR_COLOURS = ("TERM", "GCC_COLORS")
Run = Callable[[list[str]], int]


class _Spawn:
    """The environment's own SPAWN, able to run a command of any length."""

    def __init__(self, inner: Spawn) -> None:
        self.inner = inner

    def __call__(self, sh: str, escape: Any, name: str, args: list[str], environ: Any) -> int:
        here = functools.partial(self._here, sh, escape, name, args, environ)
        if session.distributor is None or not hasattr(session.thread, "runs_jobs"):
            return here()
        # A SPAWN of the SConstruct's own must see every command.
        argv = plain_words(" ".join(args)) if self.inner is subprocess_spawn else None
        with session.slots().lent():
            status, output = session.distributor.command(argv, dict(environ), here)
        show(output)
        return status

    def _here(self, sh: str, escape: Any, name: str, args: list[str], environ: Any) -> int:
        if has_colours(sys.stderr):  # Compilers look for TERM, which SCons leaves out.
            environ = {
                name: os.environ[name] for name in _FOR_COLOURS if name in os.environ
            } | environ
        line = os.fsencode(" ".join(args))
        if len(line) <= _LONGEST_ARGUMENT:
            return self.inner(sh, escape, name, args, environ)
        with lazy.tempfile.NamedTemporaryFile(suffix=".sh") as script:
            script.write(line)
            script.flush()
            return self.inner(sh, escape, sh, [sh, escape(script.name)], environ)


def install(env: Env) -> None:
    if not isinstance(env["SPAWN"], _Spawn) and callable(env["SPAWN"]):
        env["SPAWN"] = _Spawn(env["SPAWN"])


def intercepted(env: Env, handle: Callable[[list[str], dict[str, str], Run], int]) -> Env:
    """`handle` gets each command's words and variables, and a way to run words as SPAWN would."""

    def spawn(sh: str, escape: Any, name: str, args: list[str], environ: dict[str, str]) -> int:
        return handle(args, environ, lambda words: env["SPAWN"](sh, escape, name, words, environ))

    return env.Override({"SPAWN": spawn})


def with_variables(env: Env, **variables: str) -> Env:
    """For its commands alone. A change to ENV would have the toolchains looked for again."""
    generators = [*env["SHELL_ENV_GENERATORS"], lambda *arguments: arguments[-1] | variables]
    return env.Override({"SHELL_ENV_GENERATORS": generators})


def can_stage(env: Env, settings: Settings) -> bool:
    """A SPAWN that Configure or the SConstruct put in place gets the plain nvcc command."""
    if toolchains.cuda_clang(settings) or "SCONF_NODE" in env:
        return False
    if not isinstance(env["SPAWN"], _Spawn):
        _say_plain("the SConstruct sets SPAWN")
    return isinstance(env["SPAWN"], _Spawn)


def staged(env: Env, source: str, settings: Settings, compiling: Compiling) -> Env:
    toolkit = toolchains.toolkit(settings)

    def run_stages(words: list[str], environ: dict[str, str], run: Run) -> int:
        argv = plain_words(" ".join(words))
        if not argv or argv[0] != toolkit.nvcc:
            if toolkit.nvcc in " ".join(words):
                _say_plain("NVCCCOM is more than a simple nvcc command")
            return run(words)
        job = lazy.stages.Job(
            argv=argv,
            environ=dict(environ),
            toolkit=toolkit,
            host=cuda_host.compiler(settings),
            share_ptx=settings.is_on("CUDA_SHARE_PTX", default=True),
            read_cache=not GetOption("cache_disable"),
            write_cache=not (GetOption("cache_disable") or GetOption("cache_readonly")),
            verify=settings.is_on("CUDA_VERIFY"),
        )
        for named in read_only_caches("stages") if job.read_cache else ():
            say_once(named.problem)
        slots, distributor = session.slots(), session.distributor
        with slots.lent():
            result = distributor.nvcc(job) if distributor else lazy.stages.run(job, slots)
        show(result.output)
        if result.status:
            lazy.stage_advice.explain(result.output, source)
        elif result.fallback:
            _say_plain(result.fallback)
        compiling.files_read = result.files_read
        return result.status

    return intercepted(env, run_stages)


def _say_plain(reason: str) -> None:
    say_once(f"A command runs as plain nvcc, without stages or the cache, since {reason}.")
