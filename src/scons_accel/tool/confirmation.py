"""Asking the preprocessor whether a C, C++ or CUDA file has the directives that it seems to."""

import functools
import os
import re
from collections.abc import Callable, Collection, Mapping

from scons_accel.errors import AccelError
from scons_accel.inputs.outside_headers import hints
from scons_accel.plan import routing, toolchains
from scons_accel.plan.compile import plan_for_confirming
from scons_accel.plan.model import CompilePlan, Source
from scons_accel.plan.models import openmp
from scons_accel.plan.routing import Preprocessed, Route
from scons_accel.source import preprocessed
from scons_accel.source.directives import OPENACC
from scons_accel.source.flags import search_folders
from scons_accel.system.messages import show
from scons_accel.system.shellwords import expanded_words, plain_words
from scons_accel.tool import settings
from scons_accel.tool.planned_env import planned_env, source_names
from scons_accel.tool.types import Env, Node
from scons_accel.toolchain import preprocessor
from scons_accel.toolchain.host import HEADER_PATHS, folders_in
from scons_accel.toolchain.offload.family import CudaHostText
from scons_accel.toolchain.offload.remarks import Remark

_OPERATOR = re.compile(r"[;&|<>]")
_STANDARD = re.compile(r"-std[= ](\w+\+\+\w+)")


class Confirmation:
    def __init__(self, target: Node, source: Node, env: Env, described: Source) -> None:
        self._target, self._source, self._env, self._described = target, source, env, described
        self._settings = settings.read_settings(env)
        self._environ = toolchains.command_environ(self._settings)
        self.files_read: list[str] = []
        self._cuda_check: Callable[[], list[Remark]] = list

    def route(self, suspects: Mapping[str, str], in_project: Collection[str]) -> Route:
        return routing.confirm(suspects, in_project, self._preprocess, self._own_openmp)

    def check_cuda_loops(self) -> None:
        """For a CUDA file whose OpenACC directives `route` has confirmed."""
        show("".join(f"{remark}\n" for remark in self._cuda_check() if remark.warning))

    def _own_openmp(self) -> routing.OwnOpenMp:
        language = self._described.language
        try:
            words = self._command(CompilePlan(language))[0]
        except AccelError:  # Such a command is not given to a shell to expand.
            words = " ".join(self._lines(self._env)).split()
        language = "c++" if language == "cuda" else language
        compiler = self._settings.compilers[language]
        return openmp.own_openmp(self._settings, language, compiler, words)

    def _preprocess(self, kinds: frozenset[str]) -> Preprocessed:
        plan = plan_for_confirming(self._described._replace(directives=kinds), self._settings)
        command, path = self._command(plan)
        if plan.language != "cuda":
            if (acc := plan.offload) and not acc.family.is_system_compiler:
                preprocessor.check_keeps_directives(
                    command, acc.identity, path, self._environ, kinds
                )
            text = preprocessor.text(command, path, self._environ)
        elif toolchains.cuda_clang(self._settings):
            text = preprocessor.text([*command, "--cuda-host-only"], path, self._environ)
        else:
            text = preprocessor.nvcc_host_text(command, path, self._environ)
            if (acc := plan.offload_for(OPENACC)) and acc.target == "gpu":
                standard = [f"-std={each}" for each in _STANDARD.findall(" ".join(command))]
                host = CudaHostText(path, text, (*acc.commands["c++"], *standard), self._environ)
                self._cuda_check = functools.partial(acc.family.check_cuda, host)
        if not (files := preprocessed.files(text)):
            raise AccelError(f"{command[0]} -E names no file that it read")
        self.files_read += files
        return Preprocessed(preprocessed.directives(text, path), lambda: self._digest(text))

    def _digest(self, text: str) -> str:
        """The C and C++ libraries' own headers differ with the compiler and with hardening."""
        named = search_folders(self._command(CompilePlan(self._described.language))[0])
        named += folders_in(self._environ, *HEADER_PATHS)
        folders = tuple(os.path.join(os.path.realpath(folder), "") for folder in named)
        return preprocessed.program_digest(
            text, lambda file: os.path.realpath(file).startswith(folders) or bool(hints(file))
        )

    def _lines(self, env: Env) -> list[str]:
        target, source = [self._target], [self._source]
        template = self._target.builder.action.genstring(target, source, env)
        return settings.command_lines(env, template, target, source)

    def _command(self, plan: CompilePlan) -> tuple[list[str], str]:
        """The object's own command line without the source, and the source as that names it."""
        names = source_names(self._source)
        lines = self._lines(planned_env(plan, self._source, self._env))
        is_simple = len(lines) == 1 and (plain_words(lines[0]) or not _OPERATOR.search(lines[0]))
        words = expanded_words(lines[0], lambda: self._environ) if is_simple else ()
        paths = [word for word in words if word in names]
        if len(paths) != 1 or "-o" not in words:
            raise AccelError("its command is no single run of a compiler")
        return [word for word in words if word not in names], paths[0]
