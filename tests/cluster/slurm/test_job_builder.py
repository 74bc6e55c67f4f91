import pytest

from slurm_cluster import SCONS

SIMULATE = r"""
#include <stdio.h>
int factor(void);
int main(int count, char** words) {
    int value = 0;
    fscanf(fopen(words[1], "r"), "%d", &value);
    fprintf(count > 2 ? fopen(words[2], "w") : stdout, "%d\n", value * factor());
    return value < 0;
}
"""
PROJECT = """
    env.SharedLibrary('factor', 'factor.c')
    program = env.Program('simulate.c', LIBS='factor', LIBPATH='.', RPATH=Dir('.').abspath)
    result = env.SlurmJob('results/a b.dat', [program, 'in put'],
                          SLURM_ARGS='${SOURCES[1]} $TARGET')
    plot = env.Command('results/plot', result, Copy('$TARGET', '$SOURCE'))
    env.Alias('study', plot)
"""


@pytest.fixture
def study(slurm_project):
    slurm_project.write(
        {"simulate.c": SIMULATE, "factor.c": "int factor(void) { return 2; }", "in put": "5"}
    )
    slurm_project.sconstruct(PROJECT)
    return slurm_project


def jobs_of(project, *words, **options):
    return project.scons(*words, **options).text.count("Submitted job")


def test_results_are_made_when_asked_for_and_remade_when_out_of_date(study):
    plot = study / "results/plot"
    assert jobs_of(study) == jobs_of(study, ".") == jobs_of(study, "-n", "study") == 0
    assert (study / "simulate").exists() and not plot.exists()
    assert jobs_of(study, "study") == 1 and plot.read_text() == "10\n"
    assert jobs_of(study, "study", "time=9", "partition=h100") == 0

    study.write({"in put": "6"})
    assert jobs_of(study) == jobs_of(study, "-c") == 0
    assert (study / "results/a b.dat").read_text() == "10\n"
    assert jobs_of(study, "results") == 1 and plot.read_text() == "12\n"

    study.write({"factor.c": "int factor(void) { return 3; }"})
    assert jobs_of(study, "results/plot") == 1 and plot.read_text() == "18\n"
    study.write({"simulate.c": SIMULATE.replace("value *", "value +")})
    assert jobs_of(study, "results/plot") == 1 and plot.read_text() == "9\n"


def test_a_library_of_a_program_that_a_wrapper_starts_counts_too(study):
    study.write({"wrapper": '#!/bin/sh\nexec ./simulate "in put" "$1"\n'})
    (study / "wrapper").chmod(0o755)
    job = "env.SlurmJob('wrapped', ['wrapper', program], SLURM_ARGS='$TARGET')"
    study.sconstruct(f"{PROJECT}    {job}")
    for factor in 2, 3:
        study.write({"factor.c": f"int factor(void) {{ return {factor}; }}"})
        assert jobs_of(study, "wrapped") == 1
        assert (study / "wrapped").read_text() == f"{5 * factor}\n"
    assert jobs_of(study, "wrapped") == 0


def test_what_a_failed_job_wrote_never_passes_for_its_result(study):
    study.scons("study")
    study.write({"in put": "-1"})
    assert "exit status 1" in study.scons("study", status=2).text
    assert (study / "results/a b.dat.failed").read_text() == "-2\n"
    study.write({"in put": "5"})
    assert jobs_of(study, "results/a b.dat") == 1
    assert (study / "results/a b.dat").read_text() == "10\n"


def test_output_as_the_result_and_a_result_that_is_not_written(study):
    study.sconstruct(
        PROJECT
        + """
    Default(env.SlurmJob('run.log', program, SLURM_ARGS=[File('in put')]))
    Default(env.SlurmJob('run.csv', program, SLURM_ARGS=['in put'], SLURM_OUTPUT='$TARGET'))
    env.SlurmJob('never.dat', program, SLURM_ARGS=['in put'])
    """
    )
    assert jobs_of(study, "-j2") == 2
    assert (study / "run.log").read_text() == (study / "run.csv").read_text() == "10\n"
    assert "did not write never.dat" in study.scons("never.dat", status=2).text


def test_a_job_that_only_a_scan_finds_is_not_run_unasked(study):
    study.write({"tuned.c": 'int main() { return\n#include "tuned.h"\n; }'})
    study.sconstruct(
        PROJECT
        + """
    env.SlurmJob('tuned.h', [program, 'in put'], SLURM_ARGS='${SOURCES[1]} $TARGET')
    env.Program('tuned.c')
    """
    )
    assert "To run the job: scons tuned.h" in study.scons(status=2).text
    assert jobs_of(study, "tuned") == 1
    assert jobs_of(study) == 0
    study.run("./tuned", status=10)


def test_ctrl_c_leaves_no_half_result(slurm_project, cluster):
    slurm_project.write({"job": "#!/bin/sh\necho half > $1; echo started; sleep 100"})
    (slurm_project / "job").chmod(0o755)
    slurm_project.sconstruct("env.SlurmJob('out', 'job', SLURM_ARGS='$TARGET')")
    assert jobs_of(slurm_project, "./") == 0
    scons = slurm_project.start(*SCONS, "out")
    scons.expect("started")
    scons.ctrl_c()
    scons.finish(2)
    assert not (slurm_project / "out").exists() and not cluster.jobs(states="pending,running")


def test_a_misspelt_setting_is_an_error(project):
    project.write({"job": ""})
    project.sconstruct("env.SlurmJob('out', 'job', SLURM_TME=5)")
    assert "Did you mean SLURM_TIME" in project.scons("out", status=2).text
