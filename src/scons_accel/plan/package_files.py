"""The .pc file and the CMake config of an installed library. Both hold wherever the tree moves."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple


class Description(NamedTuple):
    name: str
    version: str
    libraries: Sequence[str]
    """The names of the files in lib/, in the order of a link. The first is the package's own."""
    compile_flags: Sequence[str]
    """Each is one word: -IFOLDER, -DNAME or another option."""
    link_words: Sequence[str]
    """Options, and the whole paths of libraries."""
    has_headers: bool
    has_device_link: bool


# The device link is an archive of its own: nvlink passes over the code of an archive that holds
# one, so CUDA programs could no longer call its device functions. The linker takes it only for a
# program that has no device link. It refers back to the library, hence the group.
DEVICE_LINK = "{name}/libdevice_link.a"


def _device_link(package: Description, libdir: str, quote: str = "") -> list[str]:
    archives = [file for file in package.libraries if file.endswith(".a")]
    files = [DEVICE_LINK.format(name=package.name), *archives]
    paths = ",".join(f"{quote}{libdir}/{file}{quote}" for file in files)
    return [f"-Wl,--start-group,{paths},--end-group"] if package.has_device_link else []


_PKG_CONFIG = """\
prefix=${{pcfiledir}}/../..
libdir=${{prefix}}/lib
includedir=${{prefix}}/include

Name: {name}
Description: The {name} library
Version: {version}
Cflags: {cflags}
Libs: {libs}
"""
_CMAKE_CONFIG = """\
if(NOT TARGET {target})
  get_filename_component(_accel_prefix "${{CMAKE_CURRENT_LIST_DIR}}/../../.." ABSOLUTE)
  add_library({target} {kind} IMPORTED)
  set_target_properties({target} PROPERTIES
    IMPORTED_LOCATION "${{_accel_prefix}}/lib/{file}"
    INTERFACE_INCLUDE_DIRECTORIES "{includes}"
    INTERFACE_COMPILE_OPTIONS "{options}"
    INTERFACE_LINK_LIBRARIES "{libraries}")
  unset(_accel_prefix)
endif()
"""
_CMAKE_VERSION = """\
# A version will do if it is in the range, or is no older and has the same major number.
set(PACKAGE_VERSION "{version}")
set(PACKAGE_VERSION_COMPATIBLE FALSE)
if(PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION)
elseif(PACKAGE_FIND_VERSION_RANGE)
  if(PACKAGE_VERSION VERSION_LESS PACKAGE_FIND_VERSION_MAX OR
      (PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION_MAX AND
       PACKAGE_FIND_VERSION_RANGE_MAX STREQUAL "INCLUDE"))
    set(PACKAGE_VERSION_COMPATIBLE TRUE)
  endif()
elseif(PACKAGE_FIND_VERSION_MAJOR EQUAL {major})
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
  if(PACKAGE_VERSION VERSION_EQUAL PACKAGE_FIND_VERSION)
    set(PACKAGE_VERSION_EXACT TRUE)
  endif()
endif()
"""


def pkg_config(package: Description) -> str:
    def escaped(words: Sequence[str]) -> list[str]:
        return [re.sub(r"""([\s\\"'#])""", r"\\\1", word) for word in words]

    own, *others = escaped(list(map(_link_option, package.libraries)))
    libs = [
        "-L${libdir}",
        own,
        *_device_link(package, "${libdir}"),
        *others,
        *escaped(package.link_words),
    ]
    if not all(file.endswith(".a") for file in package.libraries):
        libs.append("-Wl,-rpath,${libdir}")
    cflags = ["-I${includedir}"] if package.has_headers else []
    return _PKG_CONFIG.format(
        name=package.name,
        version=package.version,
        cflags=" ".join([*cflags, *escaped(package.compile_flags)]),
        libs=" ".join(libs),
    )


def _link_option(file: str) -> str:
    """An archive goes by its whole name: -lNAME would take a shared library that lies beside it."""
    shared = re.fullmatch(r"lib(.+)\.so", file)
    return f"-l{shared[1]}" if shared else f"-l:{file}"


def cmake_config(package: Description) -> str:
    def escaped(words: Sequence[str]) -> list[str]:
        return [re.sub(r'([\\"$;])', r"\\\1", word) for word in words]

    own, *others = escaped(package.libraries)
    includes = ["${_accel_prefix}/include"] if package.has_headers else []
    includes += escaped([flag[2:] for flag in package.compile_flags if flag.startswith("-I")])
    # CMake quotes a path for the shell, and leaves an option as it is.
    words = [shlex.quote(w) if w.startswith("-") else w for w in package.link_words]
    libdir = "${_accel_prefix}/lib"
    libraries = [*_device_link(package, libdir, "'"), *(f"{libdir}/{file}" for file in others)]
    return _CMAKE_CONFIG.format(
        target=f"{package.name}::{package.name}",
        kind="STATIC" if own.endswith(".a") else "SHARED",
        file=own,
        includes=";".join(includes),
        options=";".join(escaped([f for f in package.compile_flags if not f.startswith("-I")])),
        libraries=";".join([*libraries, *escaped(words)]),
    )


def cmake_version(package: Description) -> str:
    return _CMAKE_VERSION.format(version=package.version, major=package.version.split(".")[0])


# By their paths under lib/.
FILES = {
    "pkgconfig/{name}.pc": pkg_config,
    "cmake/{name}/{name}Config.cmake": cmake_config,
    "cmake/{name}/{name}ConfigVersion.cmake": cmake_version,
}
