import pytest

from nvcc_bench import Bench
from support import CUDA12, CUDA13, cuda12_host


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCONS_ACCEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache/stages"


@pytest.fixture
def bench(request):
    made = Bench(CUDA13)
    request.getfixturevalue("fresh_cache")
    return made


@pytest.fixture(params=["cuda13", "cuda12"])
def each_bench(request):
    made = Bench(CUDA13) if request.param == "cuda13" else Bench(CUDA12, cuda12_host())
    request.getfixturevalue("fresh_cache")
    return made
