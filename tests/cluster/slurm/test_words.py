import pytest

from scons_accel.cluster.slurm import words

pytestmark = pytest.mark.fast


def test_spellings_of_a_word():
    assert words.typed({"cpus_per_task": "4"}, "cpus") == "4"
    assert words.typed({"time": "noon", "slurm_time": "5"}, "time") == "5"
    assert words.typed({"name": "mine", "slurm_name": ""}, "name") is None


def test_words_beat_the_flags_of_sbatch():
    given = {"tasks": "8", "output": "../log", "args": "-v"}
    options = words.sbatch_options(["-n", "2", "--mem=1G"], given.get, "/top/sub")
    assert options == {"ntasks": "8", "mem": "1G", "output": "/top/log"}
