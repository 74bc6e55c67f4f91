"""Compiling many small cases in one file, and reading what the build says of each."""

import re
from collections import defaultdict

import pytest

from support import Project


class Said(str):
    """The repairs, warnings and errors of one case, one to a line."""

    @property
    def is_parallel(self):
        return "made this kernels loop parallel" in self and "warning" not in self


@pytest.fixture(scope="module")
def compile_cases(tmp_path_factory, shared_cache):
    def compile_cases(name, head, cases, status=0):
        """Each case is compiled as if from a file of its own name."""
        project = Project(tmp_path_factory.mktemp("cases"), shared_cache)
        marked = (f'# 1 "{case}"\n{text}\n' for case, text in cases.items())
        project.write({name: head + "".join(marked)})
        project.sconstruct(f"env.Object('{name}', F90FLAGS=['-fcray-pointer'])")
        said = defaultdict(Said)
        for case, text in re.findall(r"(?m)^(\w+):\d+: (.*)", project.scons(status=status).stderr):
            if "OpenACC loop is" not in text:
                said[case] = Said(f"{said[case]}\n{text.removeprefix('note: repair: ')}".strip())
        return said

    return compile_cases
