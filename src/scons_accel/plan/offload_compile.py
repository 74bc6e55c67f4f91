"""Running the compile of a file with directives, and showing what comes of it."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from typing import NamedTuple

from scons_accel import lazy
from scons_accel.plan.model import CompilePlan, Source
from scons_accel.system.files import listing
from scons_accel.system.messages import show
from scons_accel.toolchain.fortran.options import Options
from scons_accel.toolchain.offload.family import Compiled, CompileStep


class Choices(NamedTuple):
    notes: bool
    repairs: bool
    fortran: Options | None


def run(
    plan: CompilePlan,
    source: Source,
    choices: Choices,
    words: list[str],
    source_at: int,
    spawn: Callable[[list[str]], int],
) -> Compiled:
    assert plan.offload
    # The line may be such as `cd sub && gcc -c a.c && strip a.o`.
    operators = [at for at, word in enumerate(words) if word in ("&&", "||", ";", "|")]
    start = max((at + 1 for at in operators if at < source_at), default=0)
    end = min((at for at in operators if at > source_at), default=len(words))
    before, own, after = words[:start], words[start:end], words[end:]
    with _scratch_beside(source.target) as scratch:
        step = CompileStep(
            run=lambda command: spawn([*before, *command, *after]),
            ask=lambda command: spawn([*before, *command] if before[:1] == ["cd"] else command),
            words=own,
            source_at=source_at - start,
            source=source.path,
            target=source.target,
            language=source.language,
            scratch=scratch,
            repairs=choices.repairs,
            fortran=choices.fortran,
        )
        compiled = plan.offload.family.compile(step)
    shown = dict.fromkeys(each for each in compiled.remarks if choices.notes or each.warning)
    show("".join(f"{remark}\n" for remark in sorted(shown, key=lambda remark: remark[:2])))
    return compiled


@contextlib.contextmanager
def _scratch_beside(target: str) -> Iterator[str]:
    """Where another node can reach it. Its name tells a later compile whether it was abandoned."""
    folder, name = os.path.split(os.path.abspath(target))
    prefix = f".{name[:64]}.{os.uname().nodename}."
    for entry in listing(folder):
        owner = re.fullmatch(rf"{re.escape(prefix)}(\d+)\.\w{{8}}", entry)
        if owner and not os.path.exists(f"/proc/{owner[1]}"):
            shutil.rmtree(os.path.join(folder, entry), ignore_errors=True)
    with lazy.tempfile.TemporaryDirectory(prefix=f"{prefix}{os.getpid()}.", dir=folder) as scratch:
        yield scratch
