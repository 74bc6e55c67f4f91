"""Keeping a program from running on the CPU unnoticed, on a node that has a GPU.

libgomp reaches the GPU through a plugin, which it opens by name. No tool lists that as a need of
the program, and where it is missing, libgomp takes the node for one without a GPU.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from scons_accel.errors import AccelError
from scons_accel.system.process import ask
from scons_accel.toolchain.offload.family import LinkInputs

# Once the plugin is loaded, libgomp finds it by its name, wherever it came from.
_SOURCE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#define PLUGIN "libgomp-plugin-nvptx.so.1"

static int is_set_to(const char *variable, const char *value) {
  return getenv(variable) && !strcasecmp(getenv(variable), value);
}

static int opens_beside_libgomp(void) {
  Dl_info libgomp;
  char path[4096];
  const char *name;
  if (!dladdr(dlsym(RTLD_DEFAULT, "GOMP_offload_register_ver"), &libgomp)) return 0;
  if (!(name = strrchr(libgomp.dli_fname, '/'))) return 0;
  snprintf(path, sizeof path, "%.*s/" PLUGIN, (int)(name - libgomp.dli_fname), libgomp.dli_fname);
  return dlopen(path, RTLD_LAZY) != 0;
}

__attribute__((constructor(101))) static void find_plugin(void) {
  if (is_set_to("ACC_DEVICE_TYPE", "host") || is_set_to("OMP_TARGET_OFFLOAD", "disabled")) return;
  if (!opens_beside_libgomp() && !dlopen(PLUGIN, RTLD_LAZY) && dlopen("libcuda.so.1", RTLD_LAZY))
    fputs("warning: this node has NVIDIA's driver, but OpenACC and OpenMP target regions will run"
          " on the CPU, since " PLUGIN " cannot be loaded. Load GCC's module, or add the plugin's"
          " folder to LD_LIBRARY_PATH. To accept the CPU: ACC_DEVICE_TYPE=host\n", stderr);
  dlerror();
}
"""


def compiled(c_compiler: Sequence[str], inputs: LinkInputs) -> str:
    """The object to link. Its command is not shown, since every GPU link has it."""
    source, output = (os.path.join(inputs.scratch, f"find-plugin.{suffix}") for suffix in "co")
    Path(source).write_text(_SOURCE)
    reply = ask([*c_compiler, "-fPIC", "-c", "-o", output, source], inputs.environ)
    if reply.status:
        raise AccelError(
            f"{' '.join(c_compiler)} cannot compile the C that an offloaded program starts with:"
            f" {reply.complaint}"
        )
    return output
