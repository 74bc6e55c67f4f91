"""Lmod and Environment Modules, both real."""

import os

import pytest

from scons_accel.cluster import modules
from scons_accel.errors import AccelError
from support import CUDA12, CUDA13, KERNEL, TOOLS, need

SYSTEMS = {
    "lmod": ("LMOD_CMD", "/usr/share/lmod/lmod/libexec/lmod"),
    "tcl": ("MODULES_CMD", TOOLS / "environment-modules/modulecmd.tcl"),
}
ANSWER = '#include "answer.h"\nint main(void) { return ANSWER; }\n'


@pytest.fixture(params=SYSTEMS)
def site(request, project):
    """A project at a site whose module tree has a compiler level."""
    variable, command = SYSTEMS[request.param]
    top = project.path / "site"
    needs = "depends-on" if request.param == "lmod" else "prereq"
    files = {
        "core/answer/1": f"prepend-path CPATH {{{top}/one}}\nsetenv ANSWER_NOTE {{it's $1}}",
        "core/answer/2": f"prepend-path CPATH {{{top}/two}}\nconflict answer",
        "core/app/1": f"{needs} answer/2",
        "core/gcc/11": f"prepend-path MODULEPATH {{{top}/gcc11}}",
        "core/cuda/13.0": f"prepend-path PATH {{{CUDA13}/bin}}",
        "core/broken/1": "error {no licence}",
        "core/leak/1": "setenv LICENCE_URL https://$env(MY_TOKEN)@example.invalid",
        "gcc11/cuda/12.4": f"prepend-path PATH {{{CUDA12}/bin}}",
        "gcc11/mpi/4": "setenv MPI_NAME four",
    }
    project.write({f"site/{name}": f"#%Module\n{text}\n" for name, text in files.items()})
    project.write({"site/one/answer.h": "#define ANSWER 1", "a.c": ANSWER})
    project.write({"site/two/answer.h": "#define ANSWER 2"})
    project.environ.update({variable: need(command), "MODULEPATH": f"{top}/core"})
    project.is_lmod = request.param == "lmod"
    return project


def load_in_shell(site, *names):
    site.environ = modules.load(names, site.environ)


def test_hierarchy_dependencies_and_odd_values(site):
    after = modules.load(["gcc", "mpi", "app"], site.environ)
    assert modules.loaded(after) == ["gcc/11", "mpi/4", "answer/2", "app/1"]
    assert modules.load(["answer/1"], site.environ)["ANSWER_NOTE"] == "it's $1"


def test_each_environment_and_target_has_its_own(site):
    site.sconstruct("""
        two = env.Clone(MODULES='answer/2')
        env['MODULES'] = ['answer/1']
        env.Program('one', env.Object('one', 'a.c'))
        two.Program('two', two.Object('two', 'a.c'))
        env.Program('also', env.Object('also', 'a.c', MODULES=['app']))
        env.Command('note', [], 'echo "[$$CPATH]" > $TARGET', MODULES=[])
    """)
    site.scons()
    for program, answer in {"one": 1, "two": 2, "also": 2}.items():
        site.run(site / program, status=answer)
    assert (site / "note").read_text() == "[]\n"
    site.scons("modules=answer/2", "one")
    site.run(site / "one", status=2)


def test_the_shells_modules_reach_commands_and_a_swap_rebuilds(site):
    site.sconstruct("""
        env.Program('a.c')
        env.Command('seen', [], 'env > $TARGET')
    """)
    load_in_shell(site, "answer/1")
    site.scons(MY_TOKEN="hunter2hunter2")
    site.run(site / "a", status=1)
    assert "ANSWER_NOTE=it's $1" in (site / "seen").read_text()
    assert "hunter2" not in (site / "seen").read_text()
    site.scons("modules=answer/2")
    site.run(site / "a", status=2)
    load_in_shell(site, "answer/2")
    site.scons()
    site.run(site / "a", status=2)


def test_a_module_that_the_shell_has_reaches_the_sconstructs_own_env(site):
    site.sconstruct("env.Clone(ENV={'PATH': '/usr/bin'}, MODULES='answer/1').Program('a.c')")
    load_in_shell(site, "answer/1")
    site.scons()
    site.run(site / "a", status=1)


def test_variables_that_a_module_computes_or_sources_reach_commands(site):
    site.write({f"{name}.sh": f"export {name}=1" for name in ("BY_MODULES", "BY_SHELL")})
    lua = f"""
        local name = string.upper(myModuleName())
        setenv(name .. "_ROOT", "1")
        if mode() == "load" then setenv(name .. "_ON_LOAD", "1") end
        source_sh("bash", "{site / "BY_MODULES.sh"}")
        execute{{cmd = ". {site / "BY_SHELL.sh"}", modeA = {{"load"}}}}
    """
    tcl = f"""\
        #%Module
        set name SDK
        setenv ${{name}}_ROOT 1
        if {{[module-info mode load]}} {{ setenv ${{name}}_ON_LOAD 1 }}
        source-sh bash {site / "BY_MODULES.sh"}
        if {{[module-info mode load]}} {{ puts stdout ". {site / "BY_SHELL.sh"};" }}
    """
    site.write({"site/core/sdk/1.lua": lua} if site.is_lmod else {"site/core/sdk/1": tcl})
    site.sconstruct("env.Command('seen', [], 'env > $TARGET')")
    load_in_shell(site, "gcc", "mpi", "sdk")
    site.scons(UNRELATED="swordfish")
    seen = set((site / "seen").read_text().splitlines())
    assert {"SDK_ROOT=1", "SDK_ON_LOAD=1", "BY_MODULES=1", "BY_SHELL=1", "MPI_NAME=four"} <= seen
    assert not any(line.startswith(("UNRELATED", "LOADEDMODULES", "_Module")) for line in seen)
    assert modules.variables_set(["mpi"], site.environ) == {"MPI_NAME": "four"}


def test_a_module_that_cannot_be_loaded_afresh_still_shows_its_variables(site):
    text = "#%Module\nset name SITE\nsetenv ${name}_COPY $env(${name}_WORD)\n"
    site.write({"site/core/copy/1": text})
    site.environ["SITE_WORD"] = "one"
    load_in_shell(site, "copy")
    assert modules.variables_set(["copy"], site.environ) == {"SITE_COPY": "one"}


def test_a_modules_variables_are_remembered_until_the_shell_has_another(site, monkeypatch):
    site.write({"site/core/sdk/1": f"#%Module\nsource {site / 'common.tcl'}\n"})
    site.write({"common.tcl": "setenv ONE 1"})
    after = modules.load(["sdk"], site.environ)
    assert modules.variables_set(["sdk"], after) == {"ONE": "1"}
    with monkeypatch.context() as patch:
        patch.setattr(modules, "ask", None)
        assert modules.variables_set(["sdk"], {**after, "SLURM_JOB_ID": "7"}) == {"ONE": "1"}
    site.write({"common.tcl": "setenv ONE 1\nsetenv TWO 2"})
    assert modules.variables_set(["sdk"], {**after, "TWO": "2"}) == {"ONE": "1", "TWO": "2"}


def test_a_file_that_a_module_sources_reaches_the_next_build(site):
    site.write({"site/core/sdk/1": f"#%Module\nsource {site / 'common.tcl'}\n"})
    site.sconstruct("env.Program('a.c', MODULES='sdk')")
    for answer, folder in ((1, "one"), (2, "two")):
        site.write({"common.tcl": f"prepend-path CPATH {site / 'site' / folder}"})
        site.scons()
        site.run(site / "a", status=answer)
    site.scons("-q", SLURM_JOB_ID="7")


def test_secrets_stay_out_of_the_cache(site, shared_cache):
    environ = {**site.environ, "MY_TOKEN": "hunter2hunter2", "UNRELATED": "swordfish"}
    after = modules.load(["leak"], environ)
    assert "hunter2" in modules.variables_set(["leak"], after)["LICENCE_URL"]
    kept = b"".join(path.read_bytes() for path in shared_cache.glob("notes/*"))
    assert b"LICENCE_URL" in kept
    assert b"hunter2" not in kept
    assert b"swordfish" not in kept


def test_failed_loads_say_what_to_type(site):
    def error(*names):
        with pytest.raises(AccelError) as caught:
            modules.load(names, site.environ)
        return str(caught.value)

    assert "scons modules=gcc,answer/" in error("gcc", "anwser/1")
    assert "The nearest are answer/" in error("answer/7")
    assert "no licence" in error("broken")
    assert "There is no module $(touch" in error(f"$(touch {site / 'x'})")
    assert not (site / "x").exists()
    assert ("modules=gcc/11,mpi/4" if site.is_lmod else "There is no module mpi") in error("mpi")


def test_a_failed_load_stops_the_build_and_a_job_script(site):
    site.sconstruct("env.Program('a.c', MODULES='answr')")
    assert "The nearest are answer/" in site.scons(status=2).text
    bare = dict.fromkeys(("MODULEPATH", "LMOD_CMD", "MODULES_CMD"))
    for name, status, output in (("answer/1", 0, "answer/1\n"), ("answr", 1, "")):
        script = ["set -eu", *modules.script_lines([name], site.environ), "echo $LOADEDMODULES"]
        assert site.run("sh", "-c", "\n".join(script), status=status, **bare).stdout == output


def test_modules_choose_the_toolkit_over_the_shell(site):
    need(CUDA12 / "bin/nvcc")
    site.write({"k.cu": KERNEL})
    site.sconstruct("env.Object('k.cu', MODULES=['gcc/11', 'cuda/12.4'])")
    assert os.path.realpath(CUDA12) in site.scons("-n", CUDA_HOME=CUDA13).stdout


def test_a_module_that_offers_the_wanted_toolkit_is_named(site):
    need(CUDA12 / "bin/nvcc")
    site.write({"k.cu": KERNEL})
    site.sconstruct("env.Object('k.cu')")
    if not site.is_lmod:
        site.environ["MODULEPATH"] += f":{site / 'site/gcc11'}"
    advice = "modules=gcc/11,cuda/12.4" if site.is_lmod else "modules=cuda/12.4"
    for demand in ("cuda_version=12", "gpu_archs=70"):
        assert f"scons {advice}" in site.scons(demand, status=2).text
    assert os.path.realpath(CUDA12) in site.scons("-n", "gpu_archs=70", advice).stdout


def test_parse_config_and_where_is_see_the_modules(site):
    site.sconstruct("""
        other = env.Clone(MODULES='answer/1 cuda/13.0')
        other.ParseConfig('echo -I$$CPATH')
        print(other['CPPPATH'], other.WhereIs('cudafe++'), env.WhereIs('cudafe++'))
    """)
    text = site.scons("-s", PATH="/usr/bin:/bin").stdout
    assert text == f"['{site / 'site/one'}'] {CUDA13}/bin/cudafe++ None\n"


def test_modules_of_one_category_do_not_replace_each_other(site):
    site.write({f"site/core/lib/{name}/1": "#%Module\n" for name in ("fftw", "hdf5")})
    after = modules.load(["lib/fftw", "lib/hdf5"], site.environ)
    assert modules.loaded(after) == ["lib/fftw/1", "lib/hdf5/1"]
