"""Hard conditions: interruption at any moment, and a source tree that cannot be written."""

import os
import random
import signal
import subprocess
import sys
import time

from support import KERNEL, need

FILES = {
    "é src/k.cu": KERNEL + "int one() { return 1; }",
    "é src/sub/acc.c": """
        int two(void) {
          int sum = 0;
        #pragma acc parallel loop reduction(+ : sum)
          for (int i = 0; i < 2; i++) sum++;
          return sum;
        }
    """,
    "é src/main.cpp": 'int one(); extern "C" int two(); int main() { return one() + two(); }',
    "é src/SConscript": """
        Import('env')
        library = SConscript('sub/SConscript', 'env')
        env.Program('app', ['main.cpp', 'k.cu'], LIBS=library)
    """,
    "é src/sub/SConscript": "Import('env'); library = env.Library('acc.c'); Return('library')",
}


def test_after_interruptions_at_random_moments_the_build_equals_a_clean_one(project, tmp_path):
    project.write(FILES)
    project.sconstruct("SConscript('é src/SConscript', 'env', variant_dir='b', duplicate=False)")
    project.environ.update(SCONS_ACCEL_CACHE=str(tmp_path / "cache"), CUDAARCHS="80 90")

    def outputs():
        project.scons("-j2")
        project.run(project / "b/app", status=3)
        return {path.name: path.read_bytes() for path in project.path.glob("b/**/*.o")}

    generator = random.Random(7)
    for how in [signal.SIGKILL, signal.SIGINT, signal.SIGTERM] * 2:
        argv = [sys.executable, "-m", "SCons", "-j2"]
        options = {"cwd": project.path, "env": project.environ, "start_new_session": True}
        build = subprocess.Popen(argv, stdout=subprocess.DEVNULL, **options)
        time.sleep(generator.uniform(0.3, 2))
        os.killpg(build.pid, how)
        build.wait()
    resumed = outputs()
    project.scons("-c")
    project.environ["SCONS_ACCEL_CACHE"] = "off"
    assert outputs() == resumed


def test_read_only_source_tree(project, tmp_path):
    project.write(FILES)
    out = tmp_path / "out"
    project.sconstruct(f"""
        SConsignFile('{out}/signatures')
        SConscript('é src/SConscript', 'env', variant_dir='{out}', duplicate=False)
    """)
    before = sorted(project.path.rglob("*"))
    script = 'mount --bind -o ro . . && cd "$PWD" && ! touch x 2>/dev/null && exec "$@"'
    private = "-rm" if os.geteuid() else "-m"
    command = [need("unshare"), private, "sh", "-c", script, "sh", sys.executable, "-m", "SCons"]
    project.run(*command, "-j2", out)
    project.run(*command, "-q", out)
    project.run(out / "app", status=3)
    assert sorted(project.path.rglob("*")) == before
