"""The program of an srun step: it runs the compiles that come on its input, until that ends.

Each message is a line. Before it starts a process, the worker asks for a slot, so that the
build keeps one count for all nodes:

    to the worker      (RUN, ticket, Order)    (GO, ticket, None)
    from the worker    (WANT, ticket, urgency)   (FREE, 0, None)   (DONE, ticket, Reply)
                       (SAY, 0, a message for the user)
"""

import asyncio
import base64
import contextlib
import itertools
import os
import pickle
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

from scons_accel import lazy
from scons_accel.errors import AccelError
from scons_accel.remote import headers
from scons_accel.stages import memory_gate, processes, timeline
from scons_accel.stages.job import Job, Result
from scons_accel.system.digests import content_digest, processor_digest
from scons_accel.system.slots import Slots

RUN, GO, WANT, FREE, DONE, SAY = "run", "go", "want", "free", "done", "say"
CPU = "the processor"
# A site's task prolog may print lines of its own.
_MARK = b"scons-accel:"
_ANSWER_MS = 3


class Command(NamedTuple):
    argv: Sequence[str]
    environ: Mapping[str, str]


class Order(NamedTuple):
    work: Job | Command
    folder: str
    expected: Mapping[str, str]
    """Fingerprints of what must be the same on the node, for the object to be the same."""
    source: str = ""
    """With this, the reply tells which headers were read."""


class Reply(NamedTuple):
    result: Result | None
    problem: str = ""
    """Why there is no result."""
    events: Sequence[timeline.Event] = ()
    """With times that count from the moment of the reply."""
    headers: Sequence[tuple[str, str]] = ()
    """The files that the compiler read there, each with its fingerprint."""


class Channel:
    """Older releases of Slurm leave Nagle's algorithm on, so a second write waits 40 ms unless
    the other end says something. Where more is likely to follow, it gets an empty line."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._lock = threading.Lock()
        self._answered = True

    def send(self, kind: str, ticket: int, content: object = None) -> None:
        self._write(_MARK + base64.b64encode(pickle.dumps((kind, ticket, content))))

    def _write(self, line: bytes) -> None:
        """If the other end has gone, the reader finds that out."""
        with self._lock, contextlib.suppress(OSError, ValueError):
            self._answered = True
            self._outgoing.write(line + b"\n")
            self._outgoing.flush()

    def __iter__(self) -> Iterator[tuple[str, int, Any]]:
        rest, arrivals = b"", select.poll()
        arrivals.register(self._incoming)
        while block := os.read(self._incoming.fileno(), 1 << 16):
            *lines, rest = (rest + block).split(b"\n")
            texts = [line.partition(_MARK)[2] for line in lines if _MARK in line]
            messages = [pickle.loads(base64.b64decode(text)) for text in texts]
            self._answered = not rest and not (messages and messages[-1][0] in (WANT, FREE))
            yield from messages
            if not self._answered and not arrivals.poll(_ANSWER_MS) and not self._answered:
                self._write(b"")

    def close(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._outgoing.close()


def fingerprint(what: str) -> str:
    """A digest of a file, or of the processor if `what` is CPU."""
    return processor_digest() if what == CPU else content_digest([what])


class _Worker(Slots):
    def __init__(self, channel: Channel) -> None:
        self._lock = threading.Lock()
        self._channel = channel
        self._numbers = itertools.count()
        self._requests: dict[int, Callable[[], object]] = {}

    def request(self, urgency: float, granted: Callable[[], object]) -> None:
        with self._lock:
            if not self.cancelled:
                ticket = next(self._numbers)
                self._requests[ticket] = granted
                self._channel.send(WANT, ticket, urgency)
                return
        granted()  # The caller then sees that the build is cancelled.

    def release(self) -> None:
        self._channel.send(FREE, 0)

    def serve(self) -> None:
        compiles = []
        for kind, ticket, order in self._channel:
            if kind == GO:
                self._requests.pop(ticket)()
            else:
                compiles.append(threading.Thread(target=self._answer, args=(ticket, order)))
                compiles[-1].start()
        with self._lock:
            self.cancelled = True
        for granted in self._requests.values():
            granted()
        for thread in compiles:
            thread.join()

    def _answer(self, ticket: int, order: Order) -> None:
        try:
            result = self._compile(order)
            files = [(file, fingerprint(file)) for file in result.files_read or ()]
        except Exception as error:  # The build tries it too, and so shows a fault of ours in full.
            self._channel.send(DONE, ticket, Reply(None, str(error) or repr(error)))
            return
        with self._lock:
            events = [timeline.events.pop(0) for _ in range(len(timeline.events))]
        reply = Reply(result, "", shifted(events, -time.monotonic()), files)
        self._channel.send(DONE, ticket, reply)

    def _compile(self, order: Order) -> Result:
        os.chdir(order.folder)
        for what, expected in order.expected.items():
            if fingerprint(what) != expected:
                raise AccelError(f"{what} is not the same there")
        if isinstance(order.work, Job):
            return self._run_stages(order.work, order.source)
        return self._run_command(order.work, order.source)

    def _run_stages(self, job: Job, source: str) -> Result:
        result = lazy.stages.run(job, self)
        if result.status or result.files_read or not source:
            return result
        with self.held():  # It ran as plain nvcc.
            return result._replace(files_read=headers.read(job.argv, job.environ, source))

    def _run_command(self, command: Command, source: str) -> Result:
        argv, environ = command
        with processes.scratch_folder() as scratch, self.held():
            if self.cancelled:
                raise AccelError("the build was interrupted")
            if source:
                argv = headers.with_depfile(argv, environ, source, f"{scratch}/headers.d")
            status, output = asyncio.run(processes.run(argv, {**environ, "TMPDIR": scratch}, self))
            files = headers.read(argv, environ, source) if source and not status else None
            return Result(status, output, files)


def shifted(events: Sequence[timeline.Event], seconds: float) -> list[timeline.Event]:
    return [e._replace(start=e.start + seconds, end=e.end + seconds) for e in events]


def main() -> None:
    channel = Channel(sys.stdin.buffer, sys.stdout.buffer)
    memory_gate.gate.say = lambda message: channel.send(SAY, 0, message)
    _Worker(channel).serve()
