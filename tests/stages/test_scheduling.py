"""Records, urgency, the memory gate and cancellation, with small programs in place of stages."""

import asyncio
import os
import resource
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from scons_accel.stages import memory_gate, processes
from scons_accel.stages.history import History, Record
from scons_accel.stages.job import Job
from scons_accel.stages.memory_gate import HELD_BACK, Claim, MemoryGate
from scons_accel.stages.plan import Stage
from scons_accel.stages.runner import Runner, Stopped
from scons_accel.system.memory import Memory
from scons_accel.system.slots import LocalSlots
from support import KERNEL, SYSTEM

M, G = 1 << 20, 1 << 30
pytestmark = pytest.mark.usefixtures("fresh_cache")


class Machine:
    """A gate over files in place of /proc, and stages that run until they are told to end."""

    def __init__(self, proc):
        self.proc, self.said, self.running, self.tasks, self.claims = proc, [], [], {}, {}
        self.slots, self.gate = LocalSlots(8), MemoryGate(lambda: Memory(proc))
        self.gate.say = self.said.append
        self.set_available(10 * G)

    def set_available(self, size):
        (self.proc / "meminfo").write_text(f"MemAvailable: {size >> 10} kB\n")

    async def start(self, name, peak, kind="cicc"):
        claim, end = Claim(kind, peak), asyncio.Event()

        async def stage():
            async with self.gate.admitted(claim, self.slots):
                self.running.append(name)
                await end.wait()
                self.running.remove(name)

        self.claims[name], self.tasks[name] = claim, (asyncio.create_task(stage()), end)
        await asyncio.sleep(0)

    async def end(self, name):
        task, end = self.tasks[name]
        end.set()
        await task

    async def runs(self, names):
        await until(lambda: self.running == list(names))


async def until(condition):
    async def poll():
        while not condition():
            await asyncio.sleep(0.01)

    await asyncio.wait_for(poll(), 60)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    made = Machine(tmp_path)
    monkeypatch.setattr(memory_gate, "gate", made.gate)
    return made


def runner(slots):
    job = Job([], SYSTEM, SimpleNamespace(identity=""), None)
    plan = SimpleNamespace(source="k.cu", variables={}, devices=(), warnings=b"")
    return Runner(job, plan, os.getcwd(), slots, None)


def shell(line, kind="cicc"):
    return Stage(0, kind, ("/bin/sh", "-c", line, "/bin/sh"))


def record(**records):
    history = History("k.cu")
    history.records |= {label: Record(*fields) for label, fields in records.items()}
    history.save()


def test_a_big_stage_waits_is_not_overtaken_and_runs_alone_if_it_must(machine):
    async def build():
        for name, peak in zip("abcd", (4 * G, 4 * G, 50 * G, M), strict=True):
            await machine.start(name, peak)
        assert machine.running == ["a", "b"]
        await machine.end("a")
        await machine.start("e", M)
        assert machine.running == ["b"]
        await machine.end("b")
        await machine.runs("c")
        await machine.end("c")
        await until(lambda: sorted(machine.running) == ["d", "e"])

    asyncio.run(build())
    assert machine.said == [HELD_BACK]


def test_what_a_stage_already_holds_counts_once_and_other_programs_count_too(machine):
    async def build():
        await machine.start("a", 6 * G)
        machine.claims["a"].usage.resident = 5 * G
        machine.set_available(5 * G)
        await machine.start("b", 2 * G)
        assert (machine.running, machine.said) == (["a", "b"], [])
        await machine.start("c", 2 * G)
        assert machine.running == ["a", "b"]
        machine.set_available(9 * G)
        await machine.runs("abc")

    asyncio.run(build())


def test_a_stage_without_a_record_is_like_the_others_of_its_kind(machine):
    async def build():
        await machine.start("a", None)
        machine.claims["a"].usage.peak = 4 * G
        await machine.end("a")
        for name, kind in zip("bcde", ("cicc", "cicc", "new kind", "cicc"), strict=True):
            await machine.start(name, None, kind)
        assert machine.running == ["b", "c", "d"]

    asyncio.run(build())


def test_cancelling_or_interrupting_ends_a_wait_for_memory(machine):
    async def build():
        for name, peak in zip("abcd", (4 * G, 50 * G, G, 50 * G), strict=True):
            await machine.start(name, peak)
        machine.tasks["b"][0].cancel()
        await machine.runs("ac")
        machine.slots.cancelled = True
        await machine.runs("acd")

    asyncio.run(build())


@pytest.mark.parametrize("when", ["waiting", "granted", "after the loop"])
def test_a_cancelled_wait_loses_no_slot(when):
    slots, entered = LocalSlots(1), []
    slots.request(0, lambda: None)

    async def wait():
        async with processes.slot(slots):
            entered.append(True)

    async def build():
        task = asyncio.create_task(wait())
        await asyncio.sleep(0)
        if when == "granted":
            slots.release()
        task.cancel()
        await asyncio.wait([task])
        if when == "waiting":
            slots.release()

    asyncio.run(build())
    if when == "after the loop":
        slots.release()
    assert (slots.free, entered) == (1, [])


def test_a_cancelled_stage_is_killed_with_its_children_and_the_others_go_on(machine):
    def has_ended(pid):
        try:
            return ") Z " in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return True

    async def build():
        compile = runner(machine.slots)
        other = compile.start(compile.execute(shell("until [ -e go ]; do sleep .05; done"), "b"))
        line = "sleep 600 & echo $$ $! > new; mv new pids; wait"
        task = compile.start(compile.execute(shell(line), "a"))
        await until(Path("pids").exists)
        task.cancel()
        await asyncio.wait([task])
        await until(lambda: all(map(has_ended, Path("pids").read_text().split())))
        Path("go").touch()
        await other
        compile.save()

    asyncio.run(build())
    assert (machine.slots.free, list(History("k.cu").records)) == (8, ["b"])


def test_a_peak_is_the_childs_own_even_below_ours():
    def peak(*argv):
        usage = processes.Usage()
        assert asyncio.run(processes.run(argv, SYSTEM, LocalSlots(1), usage)) == (0, b"")
        return usage.peak

    ballast = b"x" * (100 * M)
    ours = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    assert peak("true") < 10 * M < len(ballast) < ours
    assert peak(sys.executable, "-c", f"b'x' * {ours + 20 * M}") > ours + 20 * M


def test_a_running_stage_is_measured_with_its_children():
    async def build():
        usage, code = processes.Usage(), f"import time; x = b'x' * {30 * M}; time.sleep(600)"
        argv = shell(f'{sys.executable} -c "{code}"; true').argv
        task = asyncio.create_task(processes.run(argv, SYSTEM, LocalSlots(1), usage))
        await until(lambda: usage.resident > 30 * M)
        task.cancel()
        return usage.peak

    assert 30 * M < asyncio.run(build()) < 60 * M


def test_urgency_is_the_recorded_chain_or_else_the_estimate_in_the_same_unit():
    record(
        front=("cudafe++", 1, 0),
        slow=("cicc", 20, 0),
        quick=("cicc", 2, 0),
        ptxas=("ptxas", 8, 0),
        host=("compile", 5, 0),
        probe=("new kind", 3, 0),
    )
    Path("k.ptx").write_bytes(bytes(10**6))
    slots, asked = LocalSlots(1), []
    slots.request = lambda urgency, granted: (asked.append(urgency / 1e6), granted())
    for label, fields in History("k.cu").records.items():
        asyncio.run(runner(slots).execute(shell("true", fields.kind), label))
    assert dict(zip(History("k.cu").records, asked, strict=True)) == {
        "front": 29,
        "slow": 28,
        "quick": 10,
        "ptxas": 8,
        "host": 5,
        "probe": 32,
    }
    asked.clear()
    for kind in ("ptxas", "cicc", "another kind", "preprocess"):
        asyncio.run(runner(slots).execute(Stage(0, kind, ("true", "k.ptx")), "new", 7e6))
    assert asked == [4, 8.4, 7, 8]


@pytest.mark.parametrize(
    ("line", "kills", "is_oom"),
    [
        ("kill -9 $$", 1, True),
        ("echo g++: fatal error: Killed signal terminated program cc1plus; exit 1", 1, True),
        ("kill -9 $$", 0, False),
        ("exit 1", 1, False),
    ],
)
def test_after_an_oom_kill_the_stage_gets_more_room(machine, line, kills, is_oom):
    record(cicc=("cicc", 9, 3 * G))
    compile = runner(machine.slots)
    with pytest.raises(Stopped):
        stage = shell(f"echo oom_kill {kills} > {machine.proc}/vmstat; {line}")
        asyncio.run(compile.execute(stage, "cicc"))
    assert (b"cicc of k.cu ran out of memory" in compile.diagnostics) == is_oom
    assert (b"salloc --mem=7G" in compile.diagnostics) == is_oom
    assert History("k.cu").records["cicc"].peak == (6 if is_oom else 3) * G


def test_a_compile_is_recorded_and_what_the_cache_spares_keeps_its_record(bench):
    Path("k.cu").write_text(KERNEL)
    bench.staged(["-arch=sm_90"], write_cache=False, read_cache=False)
    assert History("k.cu").records == {}
    bench.staged(["-arch=sm_90"])
    first = History("k.cu").records
    assert {"cudafe++", "cicc 90", "ptxas 90", "host compile"} <= first.keys()
    bench.staged(["-arch=sm_90"])
    assert not bench.ran["cicc"] and History("k.cu").records["cicc 90"] == first["cicc 90"]
