"""What is asked of an offload compiler, and all in which one vendor's differs from another's."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from scons_accel import lazy
from scons_accel.arch import Arch
from scons_accel.source.directives import KINDS, OPENACC
from scons_accel.system.files import read_text
from scons_accel.system.messages import show
from scons_accel.toolchain.offload.remarks import Remark

if TYPE_CHECKING:
    from scons_accel.binary.link_needs import Member, Needs
    from scons_accel.toolchain.cuda.toolkit import Toolkit
    from scons_accel.toolchain.fortran.options import Options
    from scons_accel.toolchain.offload.repairs.patch import Group

TARGETS = ("gpu", "multicore", "host", "off")
LANGUAGES = ("c", "c++", "fortran")
Command = tuple[str, ...]


def with_variables(command: Command, variables: Mapping[str, str]) -> Command:
    """As `env NAME=value ...`, so that the printed command is all that it takes to run it."""
    rest = list(command[1:] if command[0] == "env" else command)
    earlier = {}
    while re.match(r"\w+=", rest[0]):
        name, _, value = rest.pop(0).partition("=")
        earlier[name] = value
    return ("env", *(f"{name}={value}" for name, value in {**earlier, **variables}.items()), *rest)


class Wish(NamedTuple):
    compiler: str | Mapping[str, str] | None
    """ACC_COMPILER: a family, a command, or a command for each language."""
    target: str | None
    """ACC_TARGET."""
    archs: tuple[Arch, ...]
    commands: Mapping[str, Command]
    """The environment's own compilers, by language: `c`, `c++` and `fortran`."""
    environ: Mapping[str, str]
    flags: tuple[str, ...] = ()
    """ACCFLAGS."""
    arch_groups: tuple[str, ...] = ()
    """`all` and `all-major`, where GPU_ARCHS has them."""
    are_detected: bool = False
    """Nobody asked for `archs`, so those that cannot be built may be left out."""
    toolkit: Toolkit | None = None
    """The one that the rest of the build uses."""
    model: str = OPENACC
    """The kind of directive that it is to build."""


class Suite(NamedTuple):
    """Compilers of one family and release, whose objects can share a link."""

    family: Family
    version: str
    program: str
    """The compiler from which the others were found, without any wrapper."""
    commands: Mapping[str, Command]
    identity: str

    def compiler(self, target: str, *flags: str) -> AccCompiler:
        """With the same flags for compiling and for linking."""
        return AccCompiler(
            self.family, self.version, target, self.commands, self.identity, flags, flags
        )


class AccCompiler(NamedTuple):
    family: Family
    version: str
    target: str
    commands: Mapping[str, Command]
    """By language. A language that it cannot compile is missing."""
    identity: str
    compile_flags: tuple[str, ...] = ()
    """They follow the user's flags."""
    link_flags: tuple[str, ...] = ()
    c_flags: tuple[str, ...] = ()
    """More compile flags, for C and C++ but not Fortran."""
    program_flags: tuple[str, ...] = ()
    """For the link of a program, but not of a shared library."""
    note: str = ""
    """What the user must be told when this compiler is used."""
    reason: str = ""
    """Why this compiler was chosen."""
    cuda_fortran_flags: tuple[str, ...] = ()
    """For compiling and linking CUDA Fortran, with or without directives."""
    refusal_of_toolkit: tuple[str, ...] = ()
    """If it keeps to its own CUDA because it cannot use the build's: why, and what to do."""
    model: str = OPENACC
    """The kind of directive that its flags turn on."""

    @property
    def title(self) -> str:
        return KINDS[self.model].title

    def __str__(self) -> str:
        return f"{self.family.name} {self.version}".strip()


class CompileStep(NamedTuple):
    """The compiler's command for one file with directives, as words for a shell."""

    run: Callable[[list[str]], int]
    """With whatever else the SConstruct has put on the command's line."""
    ask: Callable[[list[str]], int]
    """Without that, for a run that only finds something out."""
    words: list[str]
    source_at: int
    source: str
    target: str
    language: str
    scratch: str
    repairs: bool
    """ACC_REPAIR."""
    fortran: Options | None
    """How the command reads a Fortran source."""


class CudaHostText(NamedTuple):
    """A CUDA file with directives, as nvcc preprocesses it for its host compiler."""

    source: str
    text: str
    compiler: Command
    """The host compiler, with the file's C++ standard."""
    environ: Mapping[str, str]


class Compiled(NamedTuple):
    status: int
    remarks: Sequence[Remark] = ()
    repairs: Sequence[Group] = ()


class LinkInputs(NamedTuple):
    needs: Needs
    symbols: frozenset[str]
    """What the objects and the user's shared libraries leave undefined."""
    flags: Sequence[str]
    """The user's own words, with ACCFLAGS."""
    has_fortran: bool
    scratch: str
    environ: Mapping[str, str]


class LinkWords(NamedTuple):
    commands: Sequence[Sequence[str]] = ()
    """To run ahead of the link."""
    first: Sequence[str] = ()
    last: Sequence[str] = ()
    """Arguments for before and after the user's own."""
    replaced: Sequence[str] = ()
    """The objects that those take the place of."""
    if_it_fails: tuple[str, ...] = ()


class Family:
    """Each vendor's module has a subclass of this.

    The class itself stands for a compiler that is not known here: ACC_COMPILER is its command,
    and ACCFLAGS are its flags.
    """

    name = "other"
    aliases: tuple[str, ...] = ()
    programs = ("", "", "")
    """For C, C++ and Fortran."""
    models: tuple[str, ...] = (OPENACC,)
    """The kinds of directive that it builds."""
    other_programs: tuple[str, ...] = ()
    banner = ""
    """A pattern for its answer to --version, whose group is the version."""
    if_missing = ""
    """More to say when it is asked for and not found."""
    runtime = ""
    """The family whose runtime its objects call, if that is another."""
    runtime_symbols: tuple[str, ...] = ()
    """The prefixes of the runtime functions that compiled directives call."""
    needs_archs = False
    """Whether its flags must name the GPU architectures."""
    cpu_flag = ""
    """Without this flag it builds for the processor that it runs on."""
    off_flags: tuple[str, ...] = ()
    feedback_flags: tuple[str, ...] = ()
    module_flag: tuple[str, ...] = ("-J",)
    """The words ahead of the folder that Fortran modules are written to."""
    cxx_runtime: tuple[str, ...] = ("-lstdc++", "-lm")
    offload_killers: tuple[str, ...] = ()
    """Link flags under which the GPU code is lost."""
    fortran_runtime: tuple[str, ...] = ()
    """The flags with which its C and C++ compilers link a Fortran runtime that no other has."""
    fortran_symbols: tuple[str, ...] = ()
    """The prefixes of that runtime's functions."""
    include_flag = "-isystem"
    """The word ahead of a folder of headers that are not the project's."""
    takes_xlinker = True
    toolkit_variable = ""
    """The environment variable that makes it use a CUDA toolkit other than its own."""
    cuda_flag = ""
    """Turns CUDA Fortran on, and links CUDA's runtime. Empty if it has no CUDA Fortran."""
    gpu_options: tuple[str, ...] = ()
    """The prefixes of the flags that say how GPU code is built."""
    is_system_compiler = False
    """Any driver links its host code, its Fortran driver links any program, and its Fortran
    modules hold all that they use in turn."""

    def __init__(self, name: str | None = None) -> None:
        self.name = self.name if name is None else name

    def is_really(self, command: Command, environ: Mapping[str, str]) -> bool:
        """Whether a compiler that prints this family's banner does belong to it."""
        return True

    def candidates(self, environ: Mapping[str, str]) -> Sequence[tuple[str, str]]:
        """The programs that are preferred to the default compiler, each with why."""
        return ()

    def configure(self, suite: Suite, target: str, wish: Wish) -> AccCompiler:
        """Raises an AccelError for a target that it cannot build."""
        return suite.compiler(target)

    def object_flags(self, compiler: AccCompiler, target: str) -> tuple[str, ...]:
        return ()

    def compile(self, step: CompileStep) -> Compiled:
        if not self.feedback_flags:
            return Compiled(step.run(step.words))
        log = os.path.join(step.scratch, "log")
        status = step.run([*step.words, *self.feedback_flags, f"2>{shlex.quote(log)}"])
        remarks, rest = self.feedback(read_text(log), step.source)
        show(rest)
        return Compiled(status, remarks)

    def feedback(self, text: str, source: str) -> tuple[list[Remark], str]:
        """The remarks in what `feedback_flags` made it print, and the rest of that text."""
        return [], text

    def check_cuda(self, text: CudaHostText) -> list[Remark]:
        """Ahead of nvcc: raise if this family would build its OpenACC loops to a wrong result."""
        return []

    def finish_cuda_object(self, compiler: AccCompiler, path: str) -> None:
        """nvcc has made this object, with this family's compiler as its host."""

    def runtime_of(self, compiler: AccCompiler) -> str:
        """The name of the runtime that this compiler's objects call. Empty if there is none."""
        return "" if compiler.target == "off" else self.runtime or self.name

    def link_words(self, compiler: AccCompiler, inputs: LinkInputs) -> LinkWords:
        """What the link needs besides the compiler's `link_flags`."""
        return LinkWords()

    def libraries_for_cpu(self, symbols: Collection[str]) -> list[str]:
        """The libraries for these undefined symbols that only a link for the GPU has unasked."""
        return []

    def offloads_with(self, member: Member, model: str) -> bool:
        """Whether the link would make GPU code for this model of an object, whatever its flags."""
        return False

    def explain_failure(self, needs: Needs, model: str) -> None:
        """After a link for the GPU has failed: raise if its inputs show why."""

    def own_cuda(
        self, libraries: Sequence[str], needs: Needs
    ) -> tuple[list[str], list[str]] | None:
        """The flags that make it link CUDA itself, and the libraries that those flags replace.

        None for a compiler that brings no CUDA runtime and does no device link.
        """
        return None

    def fortran_driver_flags(self, needs: Needs) -> tuple[str, ...]:
        """The extra flags for a program that its Fortran compiler links."""
        return ()

    def lost_offload(
        self, path: str, used: Sequence[Member], own: Sequence[Member], model: str = OPENACC
    ) -> Member | None:
        """An input whose GPU code is not in the linked file. This build compiled `own`."""
        return lazy.offload_proof.without_its_kernels(path, own)
