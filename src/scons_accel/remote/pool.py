"""Which node of an allocation a compile runs on, and what happens when that goes wrong."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from scons_accel.cluster.slurm import allocation
from scons_accel.cluster.slurm.output import look_again
from scons_accel.errors import AccelError
from scons_accel.remote.step import Lost, Share, Step
from scons_accel.remote.worker import Order, fingerprint
from scons_accel.stages.job import Result
from scons_accel.system.messages import say_once
from scons_accel.system.slots import Slots

INTERRUPTED = Result(130, b"")
# About what it takes to start a step: small work waits that long for a CPU here.
_STEP_SECONDS = 0.25
_MOST_FAULTS = 3


@dataclass
class _Machine:
    name: str
    cpus: int
    slots: Share
    load: int = 0
    step: Step | None = None
    faults: int = 0
    dropped: str = ""
    """Why it gets no more work."""


class Pool:
    def __init__(
        self, held: allocation.Allocation, environ: Mapping[str, str], slots: Slots
    ) -> None:
        self._allocation = held
        self._environ = allocation.step_environ(environ)
        self._changed = threading.Condition()
        self._closed = False
        self._same_here: set[tuple[str, str]] = set()
        """Headers, each with a fingerprint that it has on this machine."""
        self._nodes = [
            _Machine(name, cpus, Share(cpus, slots)) for name, cpus in held.nodes(environ).items()
        ]
        cpus = len(os.sched_getaffinity(0))
        own = next((n for n in self._nodes if n.name == allocation.own_node(environ)), None)
        self._home = _Machine(
            "", min(cpus, own.cpus) if own else cpus, own.slots if own else Share(cpus, slots)
        )

    @contextlib.contextmanager
    def _loaded(self, machine: _Machine) -> Iterator[None]:
        """Ends the turn that was counted when the machine was chosen."""
        try:
            yield
        finally:
            with self._changed:
                machine.load -= 1
                self._changed.notify_all()

    def _book_home(self, seconds: float | None) -> bool:
        with self._changed:
            free = self._changed.wait_for(lambda: self._home.load < self._home.cpus, seconds)
            self._home.load += free
            return free

    def here(self, run: Callable[[Slots], Result]) -> Result:
        """On the machine that scons runs on, with no more at once than it has CPUs."""
        self._book_home(None)
        return self._run_at_home(run)

    def _run_at_home(self, run: Callable[[Slots], Result]) -> Result:
        with self._loaded(self._home):
            return INTERRUPTED if self._closed else run(self._home.slots)

    def anywhere(
        self, order: Order, output: str, run: Callable[[Slots], Result], *, small: bool
    ) -> Result:
        """On a node, or else with `run`. What fails there is tried again here."""
        if small and self._book_home(_STEP_SECONDS):
            return self._run_at_home(run)
        while node := self._book_node():
            assert node.step
            try:
                with self._loaded(node):
                    result, problem, _, headers = node.step.run(order)
            except Lost as error:
                self._drop(node, str(error))
                continue
            look_again(output)
            problem = problem or self._other_header(headers)
            if result and not result.status and not problem and os.path.exists(output):
                return result
            local = self.here(run)
            if not local.status:
                self._blame(node, problem or _problem(result, output))
            return local
        return INTERRUPTED

    def _other_header(self, headers: Iterable[tuple[str, str]]) -> str:
        """Names the first of a node's headers that differs from the one here, if any does."""
        for path, there in (header for header in headers if header not in self._same_here):
            if fingerprint(path) != there:
                return f"{path} is not the same there"
            self._same_here.add((path, there))
        return ""

    def _book_node(self) -> _Machine | None:
        """The least busy. None if the build was interrupted."""
        with self._changed:
            while not self._closed:
                usable = [node for node in self._nodes if not node.dropped]
                if not usable:
                    raise self._no_nodes()
                node = min(usable, key=lambda node: (node.load / node.cpus, -node.cpus))
                if node.load < node.cpus:
                    if not node.step:
                        srun = self._allocation.srun(node.name, self._environ)
                        node.step = Step(srun, self._environ, node.slots)
                    node.load += 1
                    return node
                self._changed.wait()
        return None

    def _blame(self, node: _Machine, problem: str) -> None:
        with self._changed:
            node.faults += 1
        if node.faults == 1:
            say_once(
                f"A compile was redone here, since it cannot be done on {node.name}: {problem}"
            )
        elif node.faults >= _MOST_FAULTS:
            self._drop(node, problem)

    def _drop(self, node: _Machine, why: str) -> None:
        with self._changed:
            if not (node.dropped or self._closed):
                node.dropped = why
                if not all(node.dropped for node in self._nodes):
                    say_once(f"Node {node.name} is lost, and the others take its work: {why}")
                self._changed.notify_all()

    def _no_nodes(self) -> AccelError:
        first = self._nodes[0]
        return AccelError(
            f"No node of job {self._allocation.job} can compile. {first.name}: {first.dropped}",
            "The nodes need the same project folder, compilers and Python as this machine.",
            f"If the allocation has ended, type: {allocation.salloc(sum(self._allocation.cpus))}",
        )

    def close(self) -> None:
        """Stop what is running, and start nothing more."""
        with self._changed:
            self._closed = self._home.slots.cancelled = True
            self._changed.notify_all()
        steps = [node.step for node in self._nodes if node.step]
        for step in steps:
            step.close()
        for step in steps:
            step.wait()


def _problem(result: Result | None, output: str) -> str:
    if result and result.status:
        lines = os.fsdecode(result.output).strip().splitlines()
        return next((line for line in lines if "error" in line), f"exit status {result.status}")
    return f"the {output} that it wrote is not seen here"
