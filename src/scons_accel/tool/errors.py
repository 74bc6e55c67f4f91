"""Showing our errors through SCons."""

import contextlib
import os
import sys
import traceback
from collections.abc import Iterator

from SCons.Errors import StopError, UserError
from SCons.Script import GetBuildFailures

from scons_accel.errors import AccelError
from scons_accel.tool import internals


class _ScriptError(StopError, UserError):  # type: ignore[misc]
    """A script may catch it as a UserError. For a mere UserError SCons would name our own file."""


@contextlib.contextmanager
def user_errors(*, once: bool = True) -> Iterator[None]:
    """Have SCons show our errors without a traceback, and under -k each in full only once."""
    try:
        yield
    except AccelError as error:
        message = str(error)
        # To have been raised is not enough: SCons drops an error that a later one overtakes.
        if once and any(message in str(failure.errstr) for failure in GetBuildFailures()):
            raise UserError("Not built, for the reason given above.") from None
        if not internals.is_reading_scripts():
            raise UserError(message) from None
        if once:  # The fault is in the command line or the shell, and in no line of a script.
            sys.stderr.write(f"scons: *** {message}\n")
            sys.exit(2)
        raise _ScriptError("\n".join([message, *_script_lines()[-1:]])) from None


def _script_lines() -> list[str]:
    """The lines of the SConstruct and the SConscripts that are running, the innermost last."""
    scripts = internals.scripts_read()
    return [
        f'File "{frame.filename}", line {frame.lineno}.'
        for frame in traceback.extract_stack()
        if os.path.abspath(frame.filename) in scripts
    ]
