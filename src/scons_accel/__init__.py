"""An SCons tool for CUDA, OpenACC and OpenCL: ``Environment(tools=['default', 'accel'])``."""

from typing import Any

from scons_accel import lazy

__version__ = "0.2.0"


def generate(env: Any) -> None:
    """Add the tool to an SCons environment."""
    lazy.tool.generate(env)


def exists(env: object) -> bool:
    """Always true: a missing toolchain is an error only for a target that needs it."""
    return True
