"""Keeping a job from running code that was rebuilt while the job stood in the queue."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from scons_accel.binary.span import open_span
from scons_accel.cluster.slurm.script import Script
from scons_accel.errors import AccelError
from scons_accel.system.files import write_atomically


def pinned(script: Script, files: Sequence[str], *, copy_program: bool) -> Script:
    """A script that fails if one of `files` has changed when it starts.

    With `copy_program` it runs a copy of the program, which may then be rebuilt. A shared library
    cannot be copied so, since the program may name it by a path that no variable overrides.
    """
    checksums = {path: hashlib.sha256(open_span(path).buffer).hexdigest() for path in files}
    program, *arguments = script.command
    if copy_program and program in checksums:
        program = _copy(program, checksums.pop(program))
    return script._replace(command=[program, *arguments], checksums=list(checksums.items()))


def _copy(program: str, checksum: str) -> str:
    """It lies beside the program, so that $ORIGIN holds. Jobs of one build share it."""
    original = Path(program).resolve()
    copy = original.with_name(f"{original.name}-{checksum[:12]}")
    try:
        if not copy.exists():
            write_atomically(copy, original.read_bytes(), original.stat().st_mode & 0o777)
    except OSError as error:
        raise AccelError(
            f"wait=no runs a copy of the program, and {copy} cannot be written: {error.strerror}.",
            "Make room there, or leave out wait=no.",
        ) from None
    return os.fspath(copy)
