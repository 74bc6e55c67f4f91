"""A real Slurm cluster of two nodes, on loopback in namespaces of its own.

A test asks for the fixture `slurm_project`.

| Node | CPUs | Stand-in GPU                      | Partitions          |
|------|------|-----------------------------------|---------------------|
| n1   | 4    | A100, as a GRES type, with MPS    | all (default), a100 |
| n2   | 4    | H100, as a feature beside `gpu:1` | all (default), h100 |

In the cluster's `folder`, the nodes see `nodes-disk` in place of the login node's `disk`.
The daemons and their jobs share a process namespace, so killing its first process stops them all.
A user other than root needs the right to make user namespaces.
"""

import contextlib
import getpass
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from support import Project, need

SCONS = (sys.executable, "-m", "SCons", "-Q")
_SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_CONF = """\
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=17000
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,bf_interval=1
SlurmdParameters=config_overrides
KillWait=2
GresTypes=gpu,mps
NodeName=DEFAULT CPUs=4 RealMemory=1000
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 \
Port=17001 Gres=gpu:a100:1,mps:100 Features=milan,7763
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 \
Port=17002 Gres=gpu:1 Features=icelake,80,h100
PartitionName=DEFAULT MaxTime=60 State=UP
PartitionName=all Nodes=n1,n2 Default=YES
PartitionName=a100 Nodes=n1
PartitionName=h100 Nodes=n2
"""
_GRES = """\
NodeName=n1 Name=gpu Type=a100 File=/dev/null
NodeName=n1 Name=mps Count=100
NodeName=n2 Name=gpu File=/dev/null
"""
# getaddrinfo wants an address other than 127.0.0.1. The script ends when its input closes,
# so the cluster does not outlive a test run that was killed.
_START = """\
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
mount --bind nodes-disk disk
daemon() { name=$1; shift; $WITHOUT_PRIVILEGES "$@" >"$name.log" 2>&1 </dev/null & }
daemon munged munged -F -f --socket="$PWD/munge.sock" --key-file="$PWD/munge.key" \\
    --pid-file="$PWD/munged.pid" --seed-file="$PWD/munge.seed"
until [ -S munge.sock ]; do sleep 0.05; done
daemon slurmctld slurmctld -D
daemon n1 slurmd -D -N n1
daemon n2 slurmd -D -N n2
echo started
read -r _
"""


def wait_for(condition, what, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


class Cluster(contextlib.AbstractContextManager):
    """`enter` + a command runs it beside the cluster, given `environ`."""

    def __init__(self):
        for program in ("slurmctld", "slurmd", "munged", "sbatch", "ip", "unshare", "nsenter"):
            need(shutil.which(program, path=_SYSTEM_PATH) or program)
        # Not under pytest's folder: the path of a socket must be short.
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))
        self.environ = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self._configure()
        root = os.geteuid() == 0
        self._holder = subprocess.Popen(
            [
                *("unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"),
                *(() if root else ("--map-current-user", "--keep-caps")),
                *("bash", "-c", _START),
            ],
            cwd=self.folder,
            env={
                **self.environ,
                "PATH": _SYSTEM_PATH,
                "WITHOUT_PRIVILEGES": "" if root else "setpriv --ambient-caps=-all --inh-caps=-all",
            },
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.enter = [need("nsenter"), f"--target={self._holder.pid}", "--net", "--uts"]
        self.enter += [] if root else ["--user", "--preserve-credentials"]
        try:
            said = self._holder.stdout.readline()
            assert said == "started\n", f"the cluster's namespaces cannot be set up: {said}"
            self.wait_until_idle()
        except BaseException as error:
            logs = "".join(f"\n{log}:\n{log.read_text()}" for log in self.folder.glob("*.log"))
            self.stop()
            if isinstance(error, AssertionError):
                raise AssertionError(f"{error}{logs}") from None
            raise

    def _configure(self):
        conf = _CONF.format(user=getpass.getuser(), folder=self.folder)
        (self.folder / "slurm.conf").write_text(conf)
        (self.folder / "gres.conf").write_text(_GRES)
        version = subprocess.check_output(["slurmd", "-V"], env={"PATH": _SYSTEM_PATH}, text=True)
        if int(re.search(r"\d+", version)[0]) >= 24:  # It would ask systemd for a cgroup.
            (self.folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
        (self.folder / "munge.key").touch(0o600)
        (self.folder / "munge.key").write_bytes(os.urandom(128))
        for name in ("state", "spool-n1", "spool-n2", "disk", "nodes-disk"):
            (self.folder / name).mkdir()

    def run(self, *argv, check=True):
        """The output of one of Slurm's commands."""
        done = subprocess.run(
            [*self.enter, *map(str, argv)],
            env={**self.environ, "PATH": _SYSTEM_PATH},
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def wait_until_idle(self):
        def states():
            return self.run("sinfo", "-h", "-N", "-p", "all", "-o", "%t", check=False).split()

        wait_for(lambda: states() == ["idle", "idle"], "two idle nodes")

    def jobs(self, field="%i", states="all"):
        """That field of squeue for each job, oldest first."""
        return self.run("squeue", "-h", "-t", states, "-S", "i", "-o", field).splitlines()

    def wait_for_state(self, state):
        """Of the latest job."""
        wait_for(lambda: self.jobs("%T")[-1] == state, f"a job that is {state}")

    def set_down(self, node):
        self.run("scontrol", "update", f"NodeName={node}", "State=down", "Reason=test")

    def reset(self):
        """Leave no job, and no node down."""
        if active := self.jobs(states="pending,running"):
            self.run("scancel", *active)
        for node in self.run("sinfo", "-h", "-N", "-p", "all", "-t", "down,drain", "-o%N").split():
            self.run("scontrol", "update", f"NodeName={node}", "State=resume")
        self.wait_until_idle()

    def stop(self):
        """unshare has the first process of the namespace killed when it dies itself."""
        self._holder.send_signal(signal.SIGKILL)
        self._holder.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __exit__(self, *_):
        self.stop()


class SlurmProject(Project):
    """A project on the cluster's login node."""

    def __init__(self, path, cache, cluster):
        super().__init__(path, cache)
        self.cluster = cluster
        self.environ.update(cluster.environ)

    def run(self, *argv, **options):
        return super().run(*self.cluster.enter, *argv, **options)

    def allocate(self, cpus_of_each_node):
        """From now on, commands run as in the shell of salloc. Gives the job's number."""
        self.run("salloc", "--no-shell", "--nodes=2", f"--ntasks-per-node={cpus_of_each_node}")
        (job,) = self.cluster.jobs(states="running")
        self.environ.update(
            SLURM_JOB_ID=job,
            SLURM_JOB_NODELIST="n[1-2]",
            SLURM_JOB_CPUS_PER_NODE=f"{cpus_of_each_node}(x2)",
        )
        return job

    def start(self, *argv):
        """Run a command in the background, as a terminal would: in a process group of its own."""
        return Background([*self.cluster.enter, *map(str, argv)], self.path, self.environ)


class Background(subprocess.Popen):
    def __init__(self, argv, cwd, environ):
        self._log = tempfile.TemporaryFile("ab+")  # noqa: SIM115
        super().__init__(
            argv,
            cwd=cwd,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )

    @property
    def text(self):
        return os.pread(self._log.fileno(), 1 << 20, 0).decode(errors="replace")

    def expect(self, pattern):
        """The match, once the command has printed one."""
        wait_for(lambda: self.poll() is not None or re.search(pattern, self.text), pattern)
        found = re.search(pattern, self.text)
        assert found, self.text
        return found

    def ctrl_c(self):
        os.killpg(self.pid, signal.SIGINT)

    def finish(self, status):
        """All that it printed."""
        assert self.wait(180) == status and "Traceback" not in self.text, self.text
        return self.text


@pytest.fixture(scope="session")
def cluster():
    """Each process of pytest-xdist has its own."""
    with Cluster() as started:
        yield started


@pytest.fixture
def slurm_project(tmp_path, shared_cache, cluster):
    yield SlurmProject(tmp_path / "project", shared_cache, cluster)
    cluster.reset()
