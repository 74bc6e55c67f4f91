"""What one build knows of its targets beyond SCons's signatures, and keeps for the next."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from scons_accel import lazy
from scons_accel.errors import AccelError
from scons_accel.inputs.journal import Journal
from scons_accel.inputs.records import Fact, Records
from scons_accel.system.digests import digest
from scons_accel.system.files import make_state_folder, write_atomically
from scons_accel.system.messages import say_once

if TYPE_CHECKING:
    from scons_accel.inputs.compiler import CompilerCommand


class Earlier(NamedTuple):
    """A run of the preprocessor, ahead of a compile, on which the object rests too."""

    began: int
    """As `Ledger.begin` gives the time."""
    files_read: Sequence[str]


class Compiling:
    """A compile under way."""

    def __init__(self, flags: Sequence[str] = ()) -> None:
        self.flags = flags
        """With these, the command lists the files that it reads."""
        self.files_read: Collection[str] | None = None
        """As nvcc's stages tell, or else the compiler once it has succeeded."""
        self.succeeded = False


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._records = Records(folder / "inputs.json")
        self._journal = Journal(folder / "unfinished")
        self._observing = threading.Lock()

    def why_stale(self, target: str, *, has_record: bool) -> str | None:
        if target in self._journal.unfinished:
            return "the build that last wrote it did not finish"
        return self._records.why_stale(target) if has_record else None

    def note(self, target: str) -> Any:
        return self._records.note(target)

    def set_note(self, target: str, note: object) -> None:
        self._records.set_note(target, note)

    def begin(self, *targets: str) -> int:
        try:
            make_state_folder(self._folder)
            return self._journal.begin(*targets)
        except OSError as error:
            raise AccelError(
                f"The state of the build cannot be written to {self._folder}: {error.strerror}.",
                "It lies beside SCons's signatures. To move both: SConsignFile('/a/folder/name')",
            ) from None

    def finish(self, *targets: str) -> None:
        for target in targets:
            self._journal.finish(target)
            self._records.built(target)

    def save(self) -> None:
        """If that fails, the journal stays, so its targets are built again."""
        with contextlib.suppress(OSError):
            self._records.save()
            self._journal.settle()

    @contextlib.contextmanager
    def recording(
        self,
        target: str,
        command: CompilerCommand,
        files: list[str],
        ignored: Iterable[str],
        is_planned: Callable[[str], bool],
        earlier: Earlier | None = None,
    ) -> Iterator[Compiling]:
        """`files` are the source and the headers that are known so far."""
        depfile = Path(target).with_name(f".{os.path.basename(target)}.d")
        compiling = Compiling(lazy.header_lists.depfile_flags(command, str(depfile)))
        last_read = (fact.path for fact in self._records.facts(target) if fact.digest)
        began = earlier.began if earlier else None
        watch = lazy.watch.Watch(command, files, last_read, self.begin, began)
        self._records.set(target, [])
        depfile.unlink(missing_ok=True)
        try:
            yield compiling
            if not compiling.succeeded:
                return
            try:
                read = compiling.files_read or lazy.header_lists.files_read(
                    command, files[0], str(depfile)
                )
                compiling.files_read = read
                read = [*read, *(earlier.files_read if earlier else ())]
                # Threads that all made thousands of system calls would fight over Python's lock.
                with self._observing:
                    facts = watch.facts(read, self._records, is_planned)
            except (AccelError, OSError) as error:
                say_once(f"{target} will be compiled again by every build, since {error}")
            else:
                exempt = set(lazy.watch.short(ignored))
                self._records.set(target, [fact for fact in facts if fact.path not in exempt])
        finally:
            depfile.unlink(missing_ok=True)

    # CacheDir's key covers only what SCons's scan found, so a digest of the record is added to it.
    # Beside the object, a listing says which paths that digest is of.

    def retrieve(self, target: str, listing: Path, retrieve: Callable[[str], bool]) -> bool:
        try:
            facts = [self._records.observe(path) for path in json.loads(listing.read_bytes())]
        except (OSError, ValueError, TypeError):
            return False
        if retrieved := retrieve(_digest(facts)):
            self._records.set(target, facts)
        return retrieved

    def push(self, target: str, listing: Path, push: Callable[[str], object]) -> None:
        if facts := self._records.facts(target):
            push(_digest(facts))
            with contextlib.suppress(OSError):
                listing.parent.mkdir(exist_ok=True)
                write_atomically(listing, json.dumps([fact.path for fact in facts]).encode())


def _digest(facts: list[Fact]) -> str:
    return digest(sorted((fact.path, fact.digest) for fact in facts))
