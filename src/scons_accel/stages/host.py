"""The host side of a compile: from cudafe++'s C++ to the object.

The host compiler needs the fat binary only as bytes. With GCC it therefore compiles to assembly
around a gap, while ptxas is still running, and the bytes are put in before assembling. After a
kernel is edited, only that last step is repeated.

A host compile is cached under what the host compiler's own preprocessor makes of its input, and
under its flags, which must all be known to read and write no files of their own.
"""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from scons_accel.source.flags import flag_pairs, split
from scons_accel.stages.job import Made
from scons_accel.stages.plan import Host, Plan, Stage
from scons_accel.stages.runner import Runner
from scons_accel.stages.stretches import INSTALLED
from scons_accel.stages.texts import Text
from scons_accel.system.digests import content_digest, digest, processor_digest
from scons_accel.system.files import write_atomically
from scons_accel.toolchain.host import Compiler, dry_run

# Flags that make the compiler read or write no file of their own, and put no line number into
# the object.
_PLAIN = re.compile(
    r"-[cw]|-x|c\+\+|-O\w*|-W(?![alp],).*|-std=.*|-pthread|-pipe|-g0"
    r"|-m(?!cmodel|llvm|odule).*"
    r"|-f(no-)?(PI[CE]|pi[ce]|openmp(-simd)?|fast-math|exceptions|rtti|strict-aliasing|plt|wrapv"
    r"|omit-frame-pointer|unroll-(all-)?loops|(function|data)-sections|stack-protector.*|common"
    r"|visibility.*|math-errno|finite-math-only|tree-vectorize|permissive|(un)?signed-char|inline.*"
    r"|cf-protection.*|stack-clash-protection|diagnostics-color.*|max-errors=\d+|random-seed=.*"
    r"|macro-prefix-map=.*"
    r"|fp-contract=.*|trapping-math|semantic-interposition|message-length=\d+|template-depth.*)"
)
# Flags that only add line numbers and the like.
_POSITIONAL = re.compile(r"-g(gdb|dwarf(-\d)?)?\d?|-fsanitize=[a-z,-]+|-f\w+-prefix-map=.*")
# COLLECT_GCC_OPTIONS='-S' '-o' '/dev/null' '-shared-libgcc' '-mtune=generic' '-march=x86-64'
_GCC_OPTIONS = re.compile(r"^COLLECT_GCC_OPTIONS=(.*)", re.MULTILINE)
# Those among them that come from the probe itself, or are only for a link.
_IDLE = re.compile(r"-[So]|-dump.*|-[BLl].*|-Wl,.*|-(shared|static)-lib.*|-foffload-options=-l.*")
_PREPROCESSOR_FLAGS = ("-D", "-U", "-I", "-isystem", "-iquote")
# The assembler reads these files itself. cudafe++ has joined adjacent string literals.
_ASSEMBLER_INCLUDE = re.compile(rb"\.(?i:incbin|include)\b")
_QUADS = re.compile(rb'(?:^"\.quad [0-9a-fx, ]+\\n"\n)+', re.MULTILINE)
# # 7 "k.cu"
_LINE_MARKER = re.compile(rb'^#(?:line)? (\d+) "(.*)"', re.MULTILINE)
_GAP = b".print fatbinary_goes_here"


def code_flags(stage: Stage) -> list[str]:
    """The host compiler's flags, less those whose whole effect shows in the preprocessed text."""
    return [name for name, _ in flag_pairs(stage.argv[1:-3]) if name not in _PREPROCESSOR_FLAGS]


def is_known_flag(flag: str) -> bool:
    """It has the compiler read or write no file of its own."""
    return flag in _PREPROCESSOR_FLAGS or bool(
        _PLAIN.fullmatch(flag) or _POSITIONAL.fullmatch(flag)
    )


def as_it_runs(compiler: Compiler, environ: Mapping[str, str]) -> Compiler:
    """The compiler, with an identity that has the flags which no command of nvcc's shows.

    A wrapper such as mpicxx or Cray's CC adds some, by a variable or from a file. If one is not
    plain, the compiler counts as unknown, so its work is not cached and line numbers count.
    """
    if compiler.family == "other":
        return compiler
    commands, log = dry_run(compiler.path, "c++", environ)
    given = flag_pairs(split(" ".join(_GCC_OPTIONS.findall(log))))
    flags = [flag for flag, _ in given if flag.startswith("-") and flag not in _PREPROCESSOR_FLAGS]
    is_plain = all(_PLAIN.fullmatch(flag) or _IDLE.fullmatch(flag) for flag in flags)
    return compiler._replace(
        identity=digest(compiler.identity, commands),
        family=compiler.family if commands and is_plain else "other",
    )


def warns_about(stub: bytes, diagnostics: bytes) -> bool:
    """A stub has the line of its kernel, as that was when cicc ran."""
    return any(b"%s:%s:" % (file, line) in diagnostics for line, file in _LINE_MARKER.findall(stub))


def needs_positions(plan: Plan, compiler: Compiler) -> bool:
    """Whether line numbers may reach the object. clang names a lambda after its line."""
    device = {word for device in plan.devices for word in device.cicc.argv}
    plain = not plan.host or all(map(_PLAIN.fullmatch, code_flags(plan.host.compile)))
    debugs = {"-g", "-generate-line-info", "-lto", "-olto"} & device
    return compiler.family != "gcc" or not plain or bool(debugs)


class HostSide:
    def __init__(self, runner: Runner, stages: Host, fatbinary: Stage, text: Text) -> None:
        self.runner, self.stage, self.fatbinary = runner, stages.compile, fatbinary
        self.text = text
        """The source as it was preprocessed for the host."""
        self.compiler = runner.job.host
        self.exact = needs_positions(runner.plan, self.compiler)
        self.cacheable = self.compiler.family != "other" and all(
            map(is_known_flag, code_flags(self.stage))
        )
        self.frame = runner.start(self._frame())

    async def _frame(self) -> bytes | None:
        """The C file around the fat binary's bytes, learnt from an empty fat binary."""
        if not self.cacheable or self.compiler.family != "gcc":
            return None
        file = os.path.join(self.runner.scratch, "empty.c")
        argv = [
            w for w in self.fatbinary.argv if not w.startswith(("--image", "--create", "--emb"))
        ]
        stage = Stage(self.stage.order + 2, "fatbinary", (*argv, f"--embedded-fatbin={file}"))
        return _with_gap(await self.runner.through_cache(stage, "fatbinary frame", [], file))

    async def make_object(
        self,
        code: bytes,
        exact_code: Callable[[], Awaitable[bytes]],
        stub: bytes,
        fat_binary: asyncio.Task[bytes],
    ) -> None:
        """`code` may have old line numbers. A compile, which may warn, gets `exact_code`."""
        runner, stage = self.runner, self.stage
        if not self.cacheable or _ASSEMBLER_INCLUDE.search(code):
            Path(stage.source).write_bytes(await exact_code())
            Path(runner.scratch, runner.plan.stub).write_bytes(stub)
            await fat_binary
            await runner.execute(stage, "host compile")
            return
        frame = await self.frame
        assembly = frame and await self._compile("-S", code, exact_code, stub, frame)
        if assembly and assembly.count(_GAP) == 1 and _with_gap(await fat_binary) == frame:
            made = await self._assemble(assembly, await fat_binary)
        else:
            made = await self._compile("-c", code, exact_code, stub, await fat_binary)
        write_atomically(Path(stage.output), made)

    async def _compile(
        self,
        mode: str,
        code: bytes,
        exact_code: Callable[[], Awaitable[bytes]],
        stub: bytes,
        fat_binary: bytes,
    ) -> bytes:
        runner, stage = self.runner, self.stage
        # A folder of its own, since fatbinary may be writing the real file.
        folder = Path(runner.scratch, mode)
        folder.mkdir()
        source, output = folder / os.path.basename(stage.source), folder / "output"
        (folder / runner.plan.stub).write_bytes(stub)
        (folder / Path(self.fatbinary.joined("--embedded-fatbin")).name).write_bytes(fat_binary)
        command = stage.replacing({stage.source: str(source), stage.output: str(output)})
        command = command.adding(f"-ffile-prefix-map={folder}=.")

        async def keys(code: bytes) -> tuple[str, str]:
            source.write_bytes(code)
            preprocess = command.replacing({"-c": "-E"}).adding("-w")._replace(kind="preprocess")
            text = await runner.preprocess(preprocess, "preprocess stubs")
            return self._keys(mode, Text(text.data.replace(os.fsencode(folder), b".")))

        by_text, by_tokens = await keys(code)
        made = runner.lookup(by_text) if self.exact else self._by_tokens(by_tokens)
        if not made and not self.exact:
            if (current := await exact_code()) != code:
                by_text, by_tokens = await keys(current)
                made = self._by_tokens(by_tokens)
            made = made or runner.lookup(by_text)
        if made:
            runner.reuse(stage, "host compile", made)
            return made.file
        made = await runner.execute(command.replacing({"-c": mode}), "host compile")
        made = made._replace(file=output.read_bytes(), basis=self.text.basis_of(made.diagnostics))
        if self.exact or warns_about(stub, made.diagnostics):
            runner.keep(made, by_text)
        else:
            runner.keep(made, by_tokens, *([by_text] if made.diagnostics else []))
        return made.file

    def _by_tokens(self, key: str) -> Made | None:
        made = self.runner.lookup(key)
        return made if made and made.diagnostics_hold_for(self.text) else None

    def _keys(self, mode: str, text: Text) -> tuple[str, str]:
        """For a result with positions or diagnostics in it, and for one without."""
        runner, stage = self.runner, self.stage
        flags = code_flags(stage)
        facts = [mode, self.compiler.identity, flags, os.path.basename(stage.source)]
        facts += [processor_digest()] if any("native" in flag for flag in flags) else []
        # Diagnostics quote the sources themselves, comments and all.
        quoted = [file for file in self.text.files if not re.match(INSTALLED, file)]
        by_text = runner.key(stage, facts, text.exact, content_digest(quoted), self._folder())
        return by_text, by_text if self.exact else runner.key(stage, facts, text.tokens)

    def _folder(self) -> str:
        """The working folder, where debug information or the like may name it."""
        return "" if all(map(_PLAIN.fullmatch, code_flags(self.stage))) else os.getcwd()

    async def _assemble(self, assembly: bytes, fat_binary: bytes) -> bytes:
        runner, stage = self.runner, self.stage
        quads = b"".join(_QUADS.findall(fat_binary)).replace(b'\\n"', b"").replace(b'"', b"")
        source = Path(runner.scratch, "whole.s")
        source.write_bytes(assembly.replace(_GAP, quads))
        flags = [flag for flag in code_flags(stage) if flag.startswith(("-m", "-g"))]
        output = f"{source}.o"
        argv = (stage.argv[0], *flags, "-c", str(source), "-o", output)
        command = Stage(stage.order + 3, "assemble", argv)
        identity = [self.compiler.identity, self._folder()]
        return await runner.through_cache(command, "assemble", [assembly, quads], output, identity)


def _with_gap(fat_binary: bytes) -> bytes | None:
    frame, count = _QUADS.subn(lambda _: b'"' + _GAP + b'\\n"\n', fat_binary)
    return re.sub(rb"fatbinData\[\d+\]", b"fatbinData[]", frame) if count == 1 else None
