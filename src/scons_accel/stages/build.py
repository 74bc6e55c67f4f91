"""Running one nvcc command: as stages where that is certain to give the same object."""

import asyncio
import functools
import os
import re
from pathlib import Path

from scons_accel.source.nvcc_options import (
    FLAG_VARIABLES,
    Options,
    read_options,
    with_flag_variables,
)
from scons_accel.stages import depfile, processes, timeline, verify
from scons_accel.stages import plan as plans
from scons_accel.stages.cache import open_cache
from scons_accel.stages.device import DeviceSide
from scons_accel.stages.front import FrontEnd, has_moved
from scons_accel.stages.host import HostSide, as_it_runs, needs_positions, warns_about
from scons_accel.stages.job import Job, Result
from scons_accel.stages.plan import Host, Plan, Stage, Unstageable
from scons_accel.stages.runner import Runner
from scons_accel.system.files import read_text, write_atomically
from scons_accel.system.programs import is_script, wrapper_chain
from scons_accel.system.slots import Slots
from scons_accel.toolchain.host import identify

__all__ = ["Job", "Result", "run"]

_INTERRUPTED = Result(130, b"")
# #!/bin/sh
# exec /usr/lib/nvidia-cuda-toolkit/bin/nvcc "$@"
_FORWARDING_SCRIPT = re.compile(
    r'#! ?\S*/(env )?(ba|da)?sh\n(\s*#.*\n)*\s*(exec )?"?/[\w./+-]*nvcc"?( [\w=,./+-]+)* "\$@"\s*'
)


def run(job: Job, slots: Slots, *, or_plain: bool = True) -> Result:
    """Run the command, taking one of `slots` for each process. The caller holds none.

    What cannot be staged runs as plain nvcc, or without `or_plain` raises Unstageable.
    """
    return asyncio.run(_run(job, slots, or_plain))


async def _run(job: Job, slots: Slots, or_plain: bool) -> Result:
    options = read_options(with_flag_variables(job.argv[1:], job.environ))
    if options.has("threads"):  # They would exceed -j, and they change the form of the dry run.
        words = [word for each in options.given if each.name != "threads" for word in each.words]
        environ = {name: v for name, v in job.environ.items() if name not in FLAG_VARIABLES}
        job = job._replace(argv=[job.argv[0], *words], environ=environ)
    if job.verify:
        job = verify.with_fixed_clock(job)
    try:
        return await _staged(job, options, slots, exact=False)
    except Unstageable as reason:
        if not or_plain:
            raise
        with processes.scratch_folder() as scratch:
            result = await _plain(job, slots, scratch, f"plain nvcc, since {reason}")
        return result._replace(fallback=str(reason))


async def _plain(job: Job, slots: Slots, scratch: str, label: str, *more: str) -> Result:
    async with processes.slot(slots):
        if slots.cancelled:
            return _INTERRUPTED
        with timeline.timed(job.argv[-1], label):
            environ = {**job.environ, "TMPDIR": scratch}
            return Result(*await processes.run([*job.argv, *more], environ, slots))


async def _staged(job: Job, options: Options, slots: Slots, *, exact: bool) -> Result:
    with processes.scratch_folder() as scratch:
        plan = await _plan(job, options, scratch, slots)
        environ, host = {**job.environ, **plan.variables}, job.host
        async with processes.slot(slots):
            if (program := plan.devices[0].preprocess.argv[0]) != host.path:
                host = identify([program], "c++", environ)
            job = job._replace(host=as_it_runs(host, environ))
        reference = None
        if job.verify:
            reference = verify.Reference(
                plan, lambda kept: _plain(job, slots, kept, "verify", "--keep", "--keep-dir", kept)
            )
            plain = await reference.make()
            if plain.status or not reference.module_id:
                return plain
            os.remove(plan.target)
        runner = Runner(job, plan, scratch, slots, open_cache() if plan.self_contained else None)
        front = FrontEnd(
            runner,
            exact=exact or needs_positions(plan, job.host),
            module_id=reference.random_module_id if reference else None,
        )
        stages = runner.start(_run_stages(runner, front))
        await runner.finish()
        if slots.cancelled:
            return _INTERRUPTED
        if runner.first_failure is not None:
            return Result(runner.status, runner.diagnostics)
        note = await reference.check() if reference else ""
    runner.save()
    if stages.result():
        return await _staged(job, options, slots, exact=True)
    if plan.depfile:
        system = depfile.wants_system_headers(options)
        marked = runner.files(plan.preprocessors, system=system)
        Path(plan.depfile).write_bytes(
            os.fsencode(depfile.rule(options, plan.target, plan.source, marked))
        )
    return Result(0, runner.diagnostics + os.fsencode(note), runner.files())


async def _run_stages(runner: Runner, front: FrontEnd) -> bool:
    """True if a warning was given an old line number."""
    plan, device = runner.plan, DeviceSide(runner, front)
    if plan.host and plan.fatbinary:
        return await _make_object(runner, front, device, plan.host, plan.fatbinary)
    for stage in set(plan.preprocessors) - {each.preprocess for each in plan.devices}:
        await runner.preprocess(stage, "preprocess host")
    write_atomically(Path(plan.target), await device.run())
    return False


async def _make_object(
    runner: Runner, front: FrontEnd, device: DeviceSide, stages: Host, fatbinary: Stage
) -> bool:
    try:
        preprocessing = runner.start(runner.preprocess(stages.preprocess, "preprocess host"))
        fat_binary = runner.start(device.run())
        text = await preprocessing
        host = HostSide(runner, stages, fatbinary, text)
        cudafe = await front.run(stages.cudafe, "cudafe++", text)
    finally:
        front.abandon(stages.cudafe)

    async def exact_code() -> bytes:
        if not has_moved(cudafe, text):
            return cudafe.file
        return (await front.run(stages.cudafe, "cudafe++", text, exact=True)).file

    cicc, device_text = await device.stub()
    await host.make_object(cudafe.file, exact_code, cicc.stub, fat_binary)
    # A warning in a stub is too rare to run cicc again beforehand.
    return has_moved(cicc, device_text) and warns_about(cicc.stub, runner.output_of(stages.compile))


async def _plan(job: Job, options: Options, scratch: str, slots: Slots) -> Plan:
    if not _only_forwards(job.argv[0]):
        raise Unstageable("nvcc's wrapper script may set variables that the stages need")
    plans.check_options(options)
    async with processes.slot(slots):
        command = [*job.argv, "--dryrun", "--keep", "--keep-dir", scratch]
        status, output = await processes.run(command, job.environ, slots)
    if status:
        raise Unstageable("its dry run failed")
    return plans.parse(os.fsdecode(output), scratch, job.toolkit.root)


@functools.cache
def _only_forwards(nvcc: str) -> bool:
    """A dry run shows the flags that a wrapper adds, but not the variables that it sets."""
    scripts = filter(is_script, wrapper_chain(nvcc))
    return all(_FORWARDING_SCRIPT.fullmatch(read_text(script)) for script in scripts)
