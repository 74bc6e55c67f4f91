"""What OpenACC and OpenMP target share: the compile, the link and the proof of their GPU code."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from scons_accel import lazy
from scons_accel.errors import AccelError
from scons_accel.plan import cuda_host, offload_compiler, toolchains
from scons_accel.plan.model import CompilePlan, Link, LinkPlan, LinkTarget, Model, Source
from scons_accel.plan.settings import Settings
from scons_accel.system.messages import say_once

if TYPE_CHECKING:
    from scons_accel.toolchain.offload.family import AccCompiler

_NOT_FOR_EDITORS = ("-fopenacc", "-foffload", "-acc", "-ta=", "-gpu=", "-Minfo", "-mp=")


class OffloadModel(Model):
    """A model that is found by its directives. Its name is that of their kind."""

    def detect(self, source: Source) -> bool:
        return self.name in source.directives

    def compile(self, plan: CompilePlan, source: Source, settings: Settings) -> CompilePlan:
        acc, language = offload_compiler.compiler(settings, self.name), source.language
        flags = [*acc.compile_flags, *(acc.c_flags if language != "fortran" else ())]
        identity = f"{acc.identity} {acc.target} {flags} {acc.commands} {settings.accflags}"
        flags += acc.family.object_flags(acc, source.target)
        command = () if language == "cuda" else offload_compiler.command(acc, language, source.path)
        if plan.offload:  # The file has the other model's directives too.
            _check_same_compiler(source.path, plan.offload, acc)
            flags, command = [flag for flag in flags if flag not in plan.flags], plan.compiler
        return plan.adding(self.name, flags=flags, identity=identity)._replace(
            compiler=command,
            variables=() if acc.target == "off" else ("ACCFLAGS",),
            offloads=(*plan.offloads, acc),
        )

    def check(self, plan: CompilePlan, source: Source, settings: Settings) -> None:
        acc = offload_compiler.compiler(settings, self.name)
        say_once(acc.note)
        own, chosen = settings.compilers.get(source.language), plan.compiler
        if own and chosen and acc.target != "off" and not offload_compiler.runs(chosen, own):
            instead = (
                f"{acc.title} files are built with {' '.join(chosen)} ({acc}), not {' '.join(own)}"
            )
            if lazy.wrappers.is_wrapper(own, toolchains.command_environ(settings)):
                if own[0] not in chosen:
                    say_once(
                        f"{instead}, which wraps another compiler. They lack the flags that it"
                        " adds: make it wrap that one, or give those flags in ACCFLAGS."
                    )
            elif not offload_compiler.is_named(settings):
                say_once(f"{instead}. To choose: scons acc_compiler=...")
        # nvcc hands the directives of a .cu file to its host compiler.
        if source.language == "cuda" and acc.family.runtime_of(acc):
            wanted = offload_compiler.command(acc, "c++", source.path)
            host = cuda_host.cxx_of_cuda(settings)
            if host.identity != toolchains.identify(settings, wanted, "c++").identity:
                name = os.path.basename(source.path)
                raise AccelError(
                    f"{source.path} has {acc.title} directives, and its host code is compiled by"
                    f" {host.path}, which is not the {acc.title} compiler.",
                    f"Move them to a .cpp file, or set CXX='{' '.join(wanted)}'. If they are not"
                    f" meant for this file: env.Object('{name}', ACC_TARGET='off')",
                )

    def for_editor(self, argv: list[str], source: Source, settings: Settings) -> list[str]:
        return [word for word in argv if not word.startswith(_NOT_FOR_EDITORS)]

    def link_identity(self, target: LinkTarget, settings: Settings) -> Sequence[object]:
        if self.name not in target.uses:
            return ()
        acc = offload_compiler.compiler(settings, self.name)
        return acc.identity, acc.target, acc.link_flags, acc.commands, settings.accflags

    def linker(self, plan: LinkPlan, link: Link, settings: Settings) -> AccCompiler | None:
        """The compiler that must link for this model; None where any will do."""
        raise NotImplementedError

    def link(self, plan: LinkPlan, link: Link, settings: Settings) -> LinkPlan:
        if not (acc := self.linker(plan, link, settings)):
            return lazy.offload_link.with_any_compiler(plan, link, self.name)
        say_once(acc.note)
        if plan.offload:
            _check_same_compiler(link.target, plan.offload, acc)
        return lazy.offload_link.with_compiler(plan, link, acc, settings)

    def explain_failure(self, plan: LinkPlan, link: Link) -> None:
        for acc in self._for_gpu(plan):
            acc.family.explain_failure(plan.needs, self.name)

    def verify(self, plan: LinkPlan, link: Link) -> None:
        for acc in self._for_gpu(plan):
            own = lazy.offload_link.own_members(plan, link, self.name)
            if lost := acc.family.lost_offload(link.target, plan.needs.used, own, self.name):
                raise AccelError(
                    f"The link of {link.target} lost the {acc.title} offload code of"
                    f" {lost.input.path}.",
                    _cause_of_loss(acc, link),
                )

    def _for_gpu(self, plan: LinkPlan) -> list[AccCompiler]:
        return [acc for acc in plan.linkers if acc.model == self.name and acc.target == "gpu"]


def _check_same_compiler(path: str, one: AccCompiler, other: AccCompiler) -> None:
    if str(one) != str(other) and all(acc.family.runtime_of(acc) for acc in (one, other)):
        raise AccelError(
            f"{path} has {one.title} code for {one} and {other.title} code for {other}, and one"
            " compiler must build both.",
            "Name one that has both models, for example: scons acc_compiler=gcc",
        )


def _cause_of_loss(acc: AccCompiler, link: Link) -> str:
    for variable in (f"{link.variable}FLAGS", "ACCFLAGS", link.variable):
        for flag in link.expand(variable):
            if flag in acc.family.offload_killers:
                return f"The cause is {flag} in {variable}. Remove it, or: scons acc_target=host"
    return (
        f"The link command must run the {acc.title} compiler with all its flags: check"
        f" {link.variable} and {link.variable}COM. Or: scons acc_target=host"
    )
