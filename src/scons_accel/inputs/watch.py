"""Finding the inputs of one compile, and whether any was saved while it ran."""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from scons_accel.inputs import compiler
from scons_accel.inputs.compiler import CompilerCommand
from scons_accel.inputs.records import Fact, Records
from scons_accel.source.lookups import looked_for
from scons_accel.system.digests import stamp


class Watch:
    """Make it just before the compile."""

    def __init__(
        self,
        command: CompilerCommand,
        expected: Sequence[str],
        last_read: Iterable[str],
        clock: Callable[[], int],
        began: int | None = None,
    ) -> None:
        """`expected` are the source and the known headers, and `last_read` the last compile's.

        A save to one of those shows in its stamp, and a save to any other file only by its time.
        `clock` is the file system's, and `began` the time by it at which the inputs were first
        read, if that is past.
        """
        self.command, self._source, self._clock = command, expected[0], clock
        self._in_flags = compiler.files_in_flags(command)
        self._before = {path: stamp(path) for path in short((*expected, *self._in_flags))}
        self._last_read = {path: stamp(path) for path in last_read}
        self._began = began or clock()

    def facts(
        self, read: Collection[str], records: Records, is_planned: Callable[[str], bool]
    ) -> list[Fact]:
        """The state of all inputs. Empty if the compile may have seen another."""
        files = list(filter(os.path.isfile, read))  # The text also names what #line does.
        folders = compiler.search_path(self.command)
        candidates = looked_for(self._source, files, folders, self.command.argv, is_planned)
        paths = {*short((*files, *candidates)), *self._before}
        facts = records.observe_all(sorted(paths))
        present = {fact.path for fact in facts if fact.stamp}
        ended = self._clock()
        read_again = {path: was for path, was in self._last_read.items() if path in present}
        for path, before in (read_again | self._before).items():
            if before[:3] != stamp(path)[:3]:
                return []
        # A generated header can be as new as the compile's start, where the clock is coarse.
        recent = {
            path for path, changed in _change_times(present) if self._began <= changed <= ended
        }
        if recent - self._before.keys() or any(self._before[p] != stamp(p) for p in recent):
            return []
        return [fact._replace(stamp="") if fact.path in recent else fact for fact in facts]


def _change_times(files: Collection[str]) -> Iterator[tuple[str, int]]:
    """Of these files, and of the symbolic links on the way to them."""
    ways = set(files)
    for path in files:
        while (path := os.path.dirname(path)) not in ways and path:
            ways.add(path)
    for path in ways:
        try:
            if stat.S_ISLNK((info := os.lstat(path)).st_mode):
                yield path, info.st_ctime_ns
                info = os.stat(path)
        except OSError:
            continue
        if path in files:
            # VariantDir makes hard links during the build, and each changes the file's ctime.
            yield path, info.st_mtime_ns if info.st_nlink > 1 else info.st_ctime_ns


def short(paths: Iterable[str]) -> list[str]:
    """Relative within the project, so that a record holds in another checkout. Links are kept."""
    start = re.compile(rf"({re.escape(os.path.join(os.getcwd(), ''))})?(\./+(?=.))*")
    return [start.sub("", path, 1) for path in paths]
