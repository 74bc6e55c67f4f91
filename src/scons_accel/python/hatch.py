"""The hatchling build hook `scons-accel`: SCons builds the modules, and hatchling the wheel."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scons_accel.errors import AccelError
from scons_accel.python import manifest, relocate
from scons_accel.python.manifest import Extension

_BRING_CUDA = ("cuda-toolkit", "nvidia-", "torch")


class SConsHook(BuildHookInterface):  # type: ignore[type-arg]
    PLUGIN_NAME = "scons-accel"

    def dependencies(self) -> list[str]:
        return ["patchelf"] if self.target_name == "wheel" and not _patchelf() else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # It is removed when this hook is, so after the wheel is written, and also on failure.
        self._scratch = tempfile.TemporaryDirectory(prefix="scons-accel-wheel-")
        if self.target_name != "wheel":
            return
        try:
            extensions = self._run_scons()
            if version == "editable":
                extensions = [each for each in extensions if not self._stays_in_place(each)]
            build_data["force_include"].update(self._copies(extensions))
        except AccelError as error:
            sys.exit(f"scons-accel: {error}")
        build_data.update(pure_python=False, infer_tag=True)

    def _run_scons(self) -> list[Extension]:
        arguments = self.config.get("args", [])
        if self.config.keys() - {"args", "dependencies"} or not isinstance(arguments, list):
            raise AccelError(
                f"The hook takes only a list `args`, and pyproject.toml gives {self.config}.",
                'Write, for example: args = ["gpu_archs=80,90"]',
            )
        listed = Path(self._scratch.name, "manifest")
        # SCONSFLAGS comes last, so that whoever builds can overrule the project.
        words = [f"-j{len(os.sched_getaffinity(0))}", *map(str, arguments)]
        words += shlex.split(os.environ.get("SCONSFLAGS", ""))
        status = subprocess.call(
            [sys.executable, "-m", "SCons", "-Q", *words, manifest.ALIAS],
            cwd=self.root,
            env={**os.environ, "SCONSFLAGS": "", manifest.VARIABLE: str(listed)},
        )
        extensions = manifest.read(listed)
        if status or not extensions:
            advice = "A wheel needs env.PythonExtension(name, sources) in the SConstruct."
            raise AccelError(
                f"This failed: {shlex.join(['scons', *words, manifest.ALIAS])}",
                "" if extensions else advice,
            )
        return extensions

    def _stays_in_place(self, extension: Extension) -> bool:
        """An editable package is imported from its sources, and so are the modules in it."""
        if "/" not in extension.wheel_path:
            return False
        if not manifest.packages_of(os.path.dirname(extension.path)):
            raise AccelError(
                f"An editable install needs {extension.wheel_path} beside its package's"
                f" __init__.py, and it is built as {extension.path}.",
                "Give PythonExtension that folder, or install without -e: pip install .",
            )
        # pip and uv remove the environment of an isolated build; it is one of these folders.
        passing = [f for f in relocate.site_folders() if "/pip-build-env-" in f or "/builds-v" in f]
        for library in relocate.needed(extension.path):
            if library.path and os.path.realpath(library.path).startswith(tuple(passing)):
                raise AccelError(
                    f"An editable {extension.wheel_path} would load {library.path},"
                    " which is removed after the build.",
                    "Install what [build-system] requires, then:"
                    " pip install --no-build-isolation -e .",
                )
        return True

    def _copies(self, extensions: list[Extension]) -> dict[str, str]:
        """Each file for the wheel, and its path there."""
        if not (patchelf := _patchelf()):
            raise AccelError("A wheel needs patchelf, and PATH has none: pip install patchelf")
        required = [canonicalize_name(Requirement(r).name) for r in self.metadata.core.dependencies]
        wheel = relocate.Wheel(
            root=os.path.realpath(self.root),
            name=self.metadata.core.name.replace("-", "_"),
            requires_cuda=any(name.startswith(_BRING_CUDA) for name in required),
        )
        copies = {}
        for file in relocate.place(extensions, wheel):
            copy = relocate.copy(file, Path(self._scratch.name, "wheel"), patchelf)
            copies[str(copy)] = file.wheel_path
            for note in file.notes:
                self.app.display_warning(f"scons-accel: {note}")
            for folder in relocate.build_paths_in(copy, wheel):
                self.app.display_warning(
                    f"scons-accel: {file.wheel_path} names {folder}, as debug information does."
                    f" Build without -g, or with -ffile-prefix-map={folder}=."
                )
        return copies


def _patchelf() -> str | None:
    """A virtual environment's programs need not be on PATH."""
    return shutil.which("patchelf") or shutil.which("patchelf", path=sysconfig.get_path("scripts"))


@hookimpl
def hatch_register_build_hook() -> type[SConsHook]:
    return SConsHook
