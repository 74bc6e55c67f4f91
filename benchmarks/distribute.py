"""What distribute=slurm costs, beside a local build on the same cores. Prints Markdown.

    python benchmarks/distribute.py [REPEATS]

It starts the tests' two-node cluster, and gives each node half of this machine's cores (eight at
most). Both builds then have the same cores, so the difference is the cost of distributing.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT / "src"), str(ROOT / "tests")]

from scons_accel.cluster.slurm.allocation import current  # noqa: E402
from slurm_cluster import Cluster, SlurmProject  # noqa: E402

ARCHS = "80,90"
CUDA = """
#include <cmath>
template <int N, class T> __global__ void relax@(T* u, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    T sum = 0;
#pragma unroll
    for (int k = 1; k <= N; k++) sum += sin(u[(i + k) % n]) * exp(-u[(i + n - k) % n] * @);
    u[i] = sum;
}
void step@(float* a, double* b, int n) {
    relax@<4><<<n / 128, 128>>>(a, n);
    relax@<8><<<n / 128, 128>>>(a, n);
    relax@<8><<<n / 128, 128>>>(b, n);
}
"""
CXX = """
#include <algorithm>
#include <map>
#include <sstream>
#include <vector>
std::string table@(std::vector<std::string> words) {
    std::sort(words.begin(), words.end());
    std::map<std::string, int> counts;
    for (auto& word : words) counts[word] += @;
    std::ostringstream out;
    for (auto& row : counts) out << row.first << row.second;
    return out.str();
}
"""
# Name, suffix, text, and files for each core.
WORKLOADS = (("CUDA", "cu", CUDA, 4), ("C++", "cpp", CXX, 8), ("small C", "c", "int v@;", 50))
SCONSTRUCT = "env.Program('app', Glob('src/*.c*'), CCFLAGS='-O2')"


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def build(project, *words):
    """Seconds, from nothing and with an empty cache."""
    project.scons("-c")
    shutil.rmtree(Path(project.environ["SCONS_ACCEL_CACHE"], "stages"), ignore_errors=True)
    return seconds(lambda: project.scons(*words))


def compare(project, suffix, text, files, cores, repeats):
    """The median local and distributed builds."""
    shutil.rmtree(project / "src", ignore_errors=True)
    project.write({f"src/f{n}.{suffix}": text.replace("@", str(n + 1)) for n in range(files)})
    project.write({"src/main.c": "int main(void) { return 0; }"})
    project.scons(f"-j{cores}")  # Probes the toolchain, and reads it from disk.
    pairs = [
        (build(project, f"-j{cores}"), build(project, f"-j{cores}", "distribute=slurm"))
        for _ in range(repeats)
    ]
    return [statistics.median(builds) for builds in zip(*pairs, strict=True)]


def step_costs(project):
    """An empty step, and one that starts a worker."""
    srun = current(project.environ).srun("n1", project.environ)
    worker = "import scons_accel.remote.worker, scons_accel.stages.build"
    return [
        statistics.median(seconds(lambda: project.run(*srun, *command)) for _ in range(9))  # noqa: B023
        for command in (["true"], [sys.executable, "-c", worker])
    ]


def table(*rows):
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), end="\n\n", flush=True)


def main(repeats=3):
    usable = sorted(os.sched_getaffinity(0))[:8]
    cores = len(usable) // 2 * 2 or sys.exit("This needs two cores.")
    os.sched_setaffinity(0, usable[:cores])
    with tempfile.TemporaryDirectory() as folder, Cluster() as cluster:
        project = SlurmProject(Path(folder, "project"), Path(folder, "cache"), cluster)
        project.environ["CUDAARCHS"] = ARCHS
        project.sconstruct(SCONSTRUCT)
        project.allocate(cores // 2)
        empty, step = step_costs(project)
        rows = []
        for name, suffix, text, each in WORKLOADS:
            files = each * cores
            local, spread = compare(project, suffix, text, files, cores, repeats)
            overhead = f"{spread / local - 1:+.1%}"
            rows.append([f"{files} {name}", f"{local:.2f} s", f"{spread:.2f} s", overhead])
    print(f"{cores} cores, architectures {ARCHS}, empty cache, median of {repeats}.\n")
    table(["Files", "Local", "distribute=slurm", "Overhead"], *rows)
    table(
        ["Step", "Wall time"],
        ["empty", f"{empty * 1000:.0f} ms"],
        ["with a worker, once for each node", f"{step * 1000:.0f} ms"],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
