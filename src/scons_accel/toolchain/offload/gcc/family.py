"""GCC with its nvptx offload compiler. Device code is made at link time, so the probe links."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scons_accel import __version__, lazy
from scons_accel.errors import AccelError
from scons_accel.source.directives import KINDS, OPENACC, OPENMP
from scons_accel.system.cache import remembered
from scons_accel.system.digests import content_digest, digest
from scons_accel.system.files import overwrite_in_place
from scons_accel.system.messages import say_once
from scons_accel.system.process import ask
from scons_accel.system.programs import which
from scons_accel.toolchain import samples
from scons_accel.toolchain.offload.family import (
    AccCompiler,
    Compiled,
    CompileStep,
    CudaHostText,
    Family,
    LinkInputs,
    LinkWords,
    Suite,
    Wish,
)
from scons_accel.toolchain.offload.gcc import host_link, plugin_check, two_models
from scons_accel.toolchain.offload.remarks import Remark

if TYPE_CHECKING:
    from scons_accel.binary.link_needs import Member, Needs

_ISAS = (89, 80, 75, 70, 53, 35)
_OFFLOAD = {model: (f"-f{model}", "-foffload=nvptx-none") for model in (OPENACC, OPENMP)}
_SAMPLES = {OPENACC: samples.OPENACC, OPENMP: samples.OPENMP}
# The device has no stack guard, no control-flow marks, and no checked printf or assertions.
_NO_HARDENING = ("-fno-stack-protector", "-fcf-protection=none", "-fno-stack-clash-protection")
_NO_CHECKED_CALLS = ("-Wp,-U_FORTIFY_SOURCE", "-Wp,-U_GLIBCXX_ASSERTIONS")
# One option to a word, since a wrapper script may split a word at its blanks.
_FOR_DEVICE = [f"-foffload-options={flag}" for flag in ("-lm", "-latomic", "-fcf-protection=none")]
# The functions that instrumented code calls, which the device lacks, and the flags that add them.
_INSTRUMENTATION = {
    "__gcov_": "--coverage, -fprofile-arcs or -fprofile-generate",
    "__ubsan_": "-fsanitize=undefined",
    "__cyg_profile_func_": "-finstrument-functions",
    "__sanitizer_cov_": "-fsanitize-coverage",
}


class Gcc(Family):
    name = "gcc"
    aliases = ("gnu",)
    programs = ("gcc", "g++", "gfortran")
    # gcc (Debian 12.2.0-14) 12.2.0  |  GNU Fortran (GCC) 14.1.0
    banner = r"^.*\) (\d+\.\d[\d.]*).*\nCopyright .* Free Software Foundation"
    models = (OPENACC, OPENMP)
    runtime_symbols = ("GOACC_",)
    offload_killers = ("-fno-lto", "-foffload=disable", "-fno-openacc", "-fno-use-linker-plugin")
    is_system_compiler = True

    def configure(self, suite: Suite, target: str, wish: Wish) -> AccCompiler:
        environ, model = wish.environ, wish.model
        if model == OPENMP and target != "gpu":
            return suite.compiler(target, "-fopenmp")._replace(
                compile_flags=("-fopenmp", "-foffload=disable")
            )
        if target == "multicore":
            raise AccelError("GCC has no multicore target.")
        if target == "host":
            # With -fopenacc, a region without device code fails on a machine that has a GPU.
            macro = remembered(
                ["gcc _OPENACC", suite.identity], lambda: (_macro(suite.program, environ), [])
            )
            return suite.compiler(target)._replace(
                compile_flags=(f"-D_OPENACC={macro}",),
                c_flags=("-Wno-unknown-pragmas",),
            )
        asked = () if wish.arch_groups else wish.archs
        lowest = min((arch.number for arch in asked), default=_ISAS[-1])
        ptxas = which("ptxas", environ)
        question = ["gcc offload", model, suite.identity, suite.program, lowest, ptxas, _FOR_DEVICE]
        flags, identity, complaint = remembered(
            question, lambda: _probe(suite.program, model, lowest, environ)
        )
        if complaint:
            raise AccelError(complaint)
        return suite.compiler(target)._replace(
            compile_flags=(*_OFFLOAD[model], *_NO_HARDENING),
            c_flags=_NO_CHECKED_CALLS,
            link_flags=(*_OFFLOAD[model], *flags, "-ldl"),
            program_flags=("-no-pie",),  # The offload tables would need text relocations.
            # The guards in the objects depend on this package's version.
            identity=digest(suite.identity, identity, __version__),
        )

    def object_flags(self, compiler: AccCompiler, target: str) -> tuple[str, ...]:
        """GCC names offload sections at random; a fixed seed makes the object reproducible."""
        has_sections = compiler.target == "gpu" or "-fopenmp" in compiler.compile_flags
        return (f"-frandom-seed={target}",) if has_sections else ()

    def compile(self, step: CompileStep) -> Compiled:
        compiled = lazy.gcc_compile.run(step)
        # A sanitizer's tables are host data, which an `acc routine` may not name.
        flags = [word for word in step.words if word.startswith("-fsanitize=")]
        if compiled.status and flags:
            say_once(
                f"{step.source} has OpenACC code, and GCC cannot always build that for the GPU with"
                f" {' '.join(flags)}. If that is the error above: scons acc_target=host"
            )
        return compiled

    def check_cuda(self, text: CudaHostText) -> list[Remark]:
        return lazy.gcc_compile.check_cuda(text)

    def finish_cuda_object(self, compiler: AccCompiler, path: str) -> None:
        """nvcc embeds its fat binary as top-level assembly, which GCC would copy into its own PTX.

        Under another name, that section of the object is ignored.
        """
        if compiler.target == "gpu":
            overwrite_in_place(path, b".gnu.offload_lto_.asm", b".gnu.host_only_ir.asm")

    def runtime_of(self, compiler: AccCompiler) -> str:
        """A build for the host leaves the directives out, so it calls no runtime."""
        return self.name if compiler.target == "gpu" else ""

    def link_words(self, compiler: AccCompiler, inputs: LinkInputs) -> LinkWords:
        c_compiler = next(iter(compiler.commands.values()))
        is_gpu, needs = compiler.target == "gpu", inputs.needs
        if is_gpu:
            _check_offload_code(compiler.model, needs)
            words = two_models.sharing_the_device(c_compiler, compiler.model, inputs)
            if any(two_models.has_regions(member, compiler.model) for member in needs.used):
                check = plugin_check.compiled(c_compiler, inputs)
                # Before glibc 2.34, dlopen is in a library of its own.
                words = words._replace(first=[check, *words.first], last=[*words.last, "-ldl"])
            for_device = ["-foffload-options=-lgfortran"] if inputs.has_fortran else []
        else:
            stay = host_link.openmp if compiler.model == OPENMP else host_link.openacc
            words = stay(c_compiler, needs, inputs.scratch)
            has_ir = any(self.offloads_with(member, compiler.model) for member in needs.used)
            for_device = [f"-f{compiler.model}", "-foffload=disable"] if has_ir else []
        if compiler.model == OPENMP and two_models.must_link_apart(needs):
            flags = [*inputs.flags, *compiler.link_flags, *for_device]
            return two_models.with_openmp_apart(words, c_compiler, flags, inputs)
        return words._replace(last=[*words.last, *for_device])

    def offloads_with(self, member: Member, model: str) -> bool:
        return two_models.model_of(member) == model

    def libraries_for_cpu(self, symbols: Collection[str]) -> list[str]:
        return host_link.libraries(symbols)

    def explain_failure(self, needs: Needs, model: str) -> None:
        for member in (member for member in needs.used if self.offloads_with(member, model)):
            for prefix, flags in _INSTRUMENTATION.items():
                if any(symbol.startswith(prefix) for symbol in member.contents.undefined):
                    raise AccelError(
                        f"The link failed, and {member.input.path} has {KINDS[model].title} code"
                        f" that was compiled with {flags}. GCC cannot instrument GPU code that"
                        " way.",
                        "Instrument it on the CPU: scons acc_target=host",
                        "Or leave the flag out for the files that have directives.",
                    )

    def lost_offload(
        self, path: str, used: Sequence[Member], own: Sequence[Member], model: str = OPENACC
    ) -> Member | None:
        owed = [m for m in used if two_models.has_regions(m, model) and m.contents.offload_ir]
        return owed[0] if owed and not lazy.binary_reader.offload_regions(path, model) else None


def _check_offload_code(model: str, needs: Needs) -> None:
    for member in needs.used:
        if two_models.has_regions(member, model) and not member.contents.offload_ir:
            raise AccelError(
                f"{member.input.path} has {KINDS[model].title} regions without their offload code,"
                " and on a GPU they would fail. Its compiler was not set up to offload.",
                f"Compile it again with {' '.join(_OFFLOAD[model])}, or run on the host:"
                " scons acc_target=host",
            )


def _macro(program: str, environ: Mapping[str, str]) -> str:
    reply = ask([program, "-fopenacc", "-E", "-dM", "-x", "c", os.devnull], environ)
    match = re.search(r"#define _OPENACC (\d+)", reply.out)
    if not match:
        raise AccelError(f"{program} has no OpenACC: {reply.complaint}")
    return match[1]


def _probe(
    program: str, model: str, lowest: int, environ: Mapping[str, str]
) -> tuple[Any, list[str]]:
    def file_of(name: str) -> str:
        return ask([program, f"-print-file-name={name}"], environ).out.strip()

    tool = "accel/nvptx-none/mkoffload"
    mkoffload = ask([program, f"-print-prog-name={tool}"], environ).out.strip()
    mkoffload = mkoffload if os.path.isabs(mkoffload) else file_of(tool)
    homes = [file_of(""), os.path.dirname(ask([program, "-print-prog-name=lto1"], environ).out)]
    watched = [*homes, *(os.path.join(home, tool) for home in homes), mkoffload]
    watched += filter(None, [which("ptxas", environ)])
    if not os.path.isabs(mkoffload):
        return [[], "", "its nvptx offload compiler is not installed."], watched
    complaint = "it builds for no GPU as old as that."
    with lazy.tempfile.TemporaryDirectory() as folder:
        Path(folder, "probe.c").write_text(_SAMPLES[model])
        for isa in (isa for isa in _ISAS if isa <= lowest):
            # A ptxas on PATH checks the PTX, and refuses a target older than it can build.
            for unchecked in ([], ["-foffload-options=nvptx-none=-Wa,--no-verify"]):
                flags = [f"-foffload-options=nvptx-none=-misa=sm_{isa}", *unchecked, *_FOR_DEVICE]
                link = [program, *_OFFLOAD[model], *_NO_HARDENING, *flags, "probe.c", "-o", "probe"]
                reply = ask(link, environ, cwd=folder)
                if reply.status == 0 and b".entry" in Path(folder, "probe").read_bytes():
                    return [flags, content_digest([mkoffload]), ""], watched
                complaint = reply.complaint if reply.status else "its link makes no GPU code."
                if "ptxas" not in reply.err:
                    break
    return [[], "", complaint], watched
