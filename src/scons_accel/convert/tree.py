"""A project from its sources alone: one program for each `main`."""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path

from scons_accel.convert.bare import kernels, libs, parts, units
from scons_accel.convert.bare.files import Files
from scons_accel.convert.bare.kernels import Load
from scons_accel.convert.model import (
    COMPILER_VARIABLES,
    FLAG_VARIABLES,
    Compile,
    Copy,
    Project,
    Target,
    Value,
    Variables,
)
from scons_accel.errors import AccelError
from scons_accel.source.suffixes import is_preprocessed, language_of
from scons_accel.system.walk import reached

_MPI = {"mpi.h", "mpif.h", "module mpi", "module mpi_f08"}
_WRAPPERS = {"c": "mpicc", "c++": "mpicxx", "fortran": "mpif90"}
_LOADERS = ("cuModuleLoad", "cuLibraryLoadFromFile", "cudaLibraryLoadFromFile", "cuLinkAddFile")
_OLDEST_ARCH = 75
"""Of CUDA 13, for a machine that has no toolkit yet."""


def read(top: Path) -> Project:
    files = Files(top)
    if not files.compilable:
        raise AccelError(
            f"{top} has no Makefile, and no C, C++, CUDA or Fortran source.",
            "Run scons-accel init in the top folder of a project.",
        )
    return _Tree(files).project()


def _name(main: str, mains: list[str], top: Path) -> str:
    def short(file: str) -> str:
        path = Path(file)
        folders = [part for part in path.parent.parts if part not in ("src", "source")]
        return [top.name, *folders][-1] if path.stem.lower() == "main" else path.stem

    is_unique = [short(other) for other in mains].count(short(main)) == 1
    return short(main) if is_unique else re.sub(r"[/.]", "_", main)


class _Tree:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.result = Project(str(files.top), "the sources")
        self.note = self.result.notes.append
        openmp = any(source.openmp for source in files.sources.values())
        self.openmp_flags = ("-fopenmp",) if openmp else ()
        self.units = units.read(files, [*files.compilable, *files.outside], openmp=openmp)
        self.loads = kernels.loads(files, self.units)
        self.includers = {
            path: file
            for file, includes in files.includes.items()
            for path in includes.values()
            if path != file
        }
        self.rivals: set[str] = set()
        self.programs = self._programs()
        self.linked = list(dict.fromkeys(p for paths in self.programs.values() for p in paths))
        self.uses_mpi = any(
            _MPI & (self.units[path].headers | self.units[path].symbols.needs)
            for path in self.linked
        )
        self.rdc = libs.CUFFT_CALLBACK in self._names(self.linked) or any(
            self._calls_other_files(path) for path in self.linked if language_of(path) == "cuda"
        )

    def _programs(self) -> dict[str, list[str]]:
        """The sources of each program by its name, or those of the library under no name."""
        on_demand = {*self.includers, *self.files.outside}
        mains = [
            p for p, unit in self.units.items() if unit.symbols.has_main and p not in on_demand
        ]
        on_demand.update(load.source for ls in self.loads.values() for load in ls if load.source)
        programs = {}
        for main in mains or [""]:
            name = _name(main, mains, self.files.top) if main else ""
            programs[name], clashes = parts.choose(main, self.units, mains, on_demand)
            rivals = defaultdict(list)
            for kept, left_out, symbol in clashes:
                rivals[kept, symbol].append(left_out)
                self.rivals.add(left_out)
            for (kept, symbol), others in rivals.items():
                self.note(
                    f"{name or 'The library'} has {kept}, and not what also defines {symbol}:"
                    f" {', '.join(others)}. To use another, swap them in the SConstruct."
                )
        if len(mains) > 1 and any(len(paths) > 1 for paths in programs.values()):
            self.note("Which sources go into which program is a guess.")
        return programs

    def project(self) -> Project:
        variants = self._fortran_variants()
        loads = {name: self._loads_of(paths) for name, paths in self.programs.items()}
        # Two programs may mean different files by one name. Then each gets its own folder.
        meanings = Counter(
            path for path, _ in {(x.path, x.source) for v in loads.values() for x in v}
        )
        for name, paths in self.programs.items():
            steps = [self._compile(path, rdc=self.rdc) for path in paths]
            for step in steps:
                if variants and step.language == "fortran":
                    own = f"{name}." if step.source in variants else ""
                    step.settings["FORTRANMODDIR"] = f"build/{own}modules"
            is_apart = any(meanings[load.path] > 1 for load in loads[name])
            folder = f"build/{name}" if is_apart else "build"
            if name:
                target = Target("Program", f"{folder}/{name}", steps, self._link_settings(paths))
            else:
                target = Target("StaticLibrary", f"build/lib{self.files.top.name}.a", steps)
            self.result.targets.append(target)
            for load in loads[name]:
                self._provide(load, folder, also_on_top=not is_apart)
            loader = min(self._names(paths).intersection(_LOADERS), default="")
            if loader and not loads[name] and any(self.units[p].symbols.kernels for p in paths):
                self.note(
                    f"{target.path} calls {loader}, and init cannot tell with which file. If one"
                    " of the .cu files is meant, take it out of the program and give it to"
                    " env.Fatbin, env.Cubin or env.Ptx."
                )
        self._keep_to_images("GPU_ARCHS", "")
        self._keep_to_images("CUDA_LTO", False)
        self._note_doubts()
        return self.result

    def _compile(self, path: str, *, rdc: bool) -> Compile:
        language, folders = language_of(path) or "c", self.files.search_path(path)
        flags = ("-O2", *self.openmp_flags)
        settings: Variables = {FLAG_VARIABLES[language]: flags}
        if language == "fortran":
            needs_cpp = self.files.sources[path].needs_cpp and not is_preprocessed(path)
            cpp = ("-cpp",) if needs_cpp else ()
            settings[FLAG_VARIABLES[language]] = (*flags, *cpp, *(f"-I{f}" for f in folders))
        else:
            settings["CPPPATH"] = folders
        if language == "cuda":
            has_lambda = any(source.device_lambda for source in self.files.sources.values())
            settings.update(CUDA_RDC=rdc, NVCCFLAGS=("--extended-lambda",) if has_lambda else ())
        host = "c++" if language == "cuda" else language
        if self.uses_mpi and host in _WRAPPERS:
            settings[COMPILER_VARIABLES[host]] = _WRAPPERS[host]
        return Compile(path, language, settings)

    def _calls_other_files(self, path: str) -> bool:
        seen = [self.files.sources[file] for file in self.files.reach([path])]
        missing = {name for source in seen for name in source.declared}.difference(
            *(source.defined for source in seen)
        )
        return any(source.needs_rdc for source in seen) or any(
            missing & source.defined for source in (self.files.sources.values() if missing else ())
        )

    def _fortran_variants(self) -> set[str]:
        """The sources that see other modules in one program than in another."""
        views = defaultdict(set)
        for paths in self.programs.values():
            providers = {
                name: path
                for path in paths
                for name in self.units[path].symbols.exports
                if name.startswith("module ")
            }
            used = {
                path: [
                    providers[name] for name in self.units[path].symbols.needs & providers.keys()
                ]
                for path in paths
            }
            for path in paths:
                views[path].add(frozenset(reached([path], used.__getitem__)))
        return {path for path, seen in views.items() if len(seen) > 1}

    def _names(self, paths: list[str]) -> set[str]:
        """Those that these sources use and do not define."""
        symbols = [self.units[path].symbols for path in paths]
        return {name for each in symbols for name in each.names}.difference(
            *(each.defined for each in symbols)
        )

    def _link_settings(self, paths: list[str]) -> Variables:
        headers = {name for path in paths for name in self.units[path].headers}
        needed = libs.needed(headers, self._names(paths))
        if "cufft_static" in needed:
            self.note(
                f"{libs.CUFFT_CALLBACK} works only with cufft_static and CUDA_RDC. NVIDIA's wheels"
                " lack that library; a full toolkit has it, as has conda's libcufft-static."
            )
        if "math.h" in headers and all(language_of(path) == "c" for path in paths):
            needed.append("m")
        return {"LIBS": tuple(needed), "LINKFLAGS": self.openmp_flags}

    def _loads_of(self, paths: list[str]) -> list[Load]:
        """The files that a program reads at run time, with their headers."""
        loads = []
        for path in paths:
            for load in self.loads[path]:
                self.note(self._describe(load, path))
                if load.source:
                    loads += [load, *([] if load.builder else kernels.headers(load, self.files))]
        return loads

    def _describe(self, load: Load, host: str) -> str:
        if not load.source:
            return f"{host} names {load.name}, and no source seems to be for it: it is not built."
        start = f"{host} names {load.name}, so"
        if load.builder:
            advice = {
                "Ptx": " It is for the toolkit's oldest GPU, unless you name one: gpu_archs=90.",
                "Cubin": " It holds code for one GPU: build with gpu_archs=90 or the like.",
            }
            return f"{start} that is built from {load.source}.{advice.get(load.builder, '')}"
        text = f"{start} {load.source} is taken to be read at run time, and is copied to build/."
        named = self.units[load.source].headers if load.source in self.units else ()
        if wanted := sorted(name for name in named if self.files.is_toolkit_header(name)):
            text += f" NVRTC finds {wanted[0]} only if the program tells it the toolkit's folder."
        return text

    def _provide(self, load: Load, folder: str, *, also_on_top: bool) -> None:
        """Put the file beside the program. An image goes where a run from the top finds it too."""
        assert load.source
        is_in_build = load.path.startswith("build/") and also_on_top
        path = load.path if is_in_build else f"{folder}/{load.path}"
        if not load.builder:
            self._copy(path, load.source)
        elif all(target.path != path for target in self.result.targets):
            self.result.targets.append(Target(load.builder, path, [self._compile_image(load)]))
        if is_in_build or load.source == load.path:
            return
        if os.path.lexists(self.files.top / load.path):
            self.note(f"{load.path} is not the build's {path}: run the program in {folder}/.")
        elif load.builder and also_on_top:
            self._copy(load.path, path)
        else:
            self.note(f"Run the program in {folder}/, where it finds the files that it reads.")
        if os.path.normpath(load.name).startswith(("../", "/")) and load.name.count("/") > 1:
            self.note(f"Nothing is written outside this folder: copy {path} to {load.name}.")

    def _copy(self, target: str, source: str) -> None:
        if (copy := Copy(target, source)) not in self.result.copies:
            self.result.copies.append(copy)

    def _compile_image(self, load: Load) -> Compile:
        assert load.source
        step = self._compile(load.source, rdc=self._calls_other_files(load.source))
        if load.builder == "Ptx":  # It holds one architecture, and every later GPU can run it.
            toolkit = self.files.toolkit
            oldest = min(arch.number for arch in toolkit.archs) if toolkit else _OLDEST_ARCH
            step.settings["GPU_ARCHS"] = str(oldest)
        elif (
            load.builder == "Fatbin"
            and not self.units[load.source].symbols.kernels
            and libs.CUFFT_LTO_CALLBACK in self._names(self.linked)
        ):
            step.settings["CUDA_LTO"] = True
            self.note(f"{load.name} is taken to be a cuFFT callback, and holds LTO-IR.")
        return step

    def _keep_to_images(self, variable: str, default: Value) -> None:
        """A setting that only an image has would otherwise be given to the whole environment."""
        if any(variable in step.settings for step in self.result.compiles):
            for target in self.result.targets:
                for step in target.compiles:
                    step.settings.setdefault(variable, default)
                if target.builder not in kernels.BUILDERS.values():
                    target.settings[variable] = default

    def _note_doubts(self) -> None:
        self.result.notes += self.files.notes
        built = {step.source for step in self.result.compiles}
        copied = {copy.source for copy in self.result.copies}
        active = {name for path in built for name in self.units[path].headers}
        for path, unit in self.units.items():
            if path in built:
                self._note_unit(path, unit)
            elif path in self.includers and path not in copied:
                self.note(f"{path} is not compiled, since {self.includers[path]} includes it.")
            elif path in self.files.compilable and path not in {*copied, *self.rivals}:
                self.note(f"{path} is not compiled: no program seems to need it.")
        mentioned = {"pthread", *(lib for name in active for lib in libs.of_header(name))}
        for name in sorted(self.files.headers(built) - active):
            wanted = ["MPI"] if name in _MPI and not self.uses_mpi else libs.of_header(name)
            if not mentioned.issuperset(wanted):
                mentioned.update(wanted)
                self.note(f"{name} is included under an #if that is off: its library is left out.")

    def _note_unit(self, path: str, unit: units.Unit) -> None:
        if self.files.sources[path].may_have_main and not unit.symbols.has_main:
            self.note(
                f"The main program in {path} seems to be under an #if that is off, so it is not"
                " built. To build it, add an env.Program with that macro defined."
            )
        if unit.complaint:
            self.note(f"{path} may need CPPDEFINES or CPPPATH. Without: {unit.complaint}")
        for name in unit.missing:
            if name not in _MPI and not libs.of_header(name):
                self.note(f"{name} was not found. If it is used, add to CPPPATH.")
