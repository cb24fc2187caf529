"""The product outside its checkout. The dependencies come from the test environment."""

import os
import shutil
import subprocess
import sys

import pytest
from helpers import FEVER, ROOT, cuis_of, note


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"], check=True)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_main_job_runs_when_installed(origin, missing, model, tmp_path):
    if origin == "wheel":
        pip("wheel", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT)
        [requirement] = tmp_path.glob("*.whl")
    else:
        if not (shutil.which("git") and (ROOT / ".git").exists()):
            missing("needs a git checkout")
        requirement = f"git+{ROOT.as_uri()}"
    site = tmp_path / "site"
    pip("install", "--no-build-isolation", "--target", site, requirement)

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    (tmp_path / "a.xmi").write_bytes(note("fever"))
    run(site / "bin/mcn-uima", "annotate", "a.xmi", "-o", "out", "--model", model)
    assert cuis_of((tmp_path / "out/a.xmi").read_bytes()) == [FEVER]
    assert str(site) in run(sys.executable, "-c", "import mcn_uima; print(mcn_uima.__file__)")
    assert (site / "mcn_uima/typesystems/ctakes.xml").is_file()
    assert "mcnuima.type.ConceptLink" in run(site / "bin/mcn-uima", "typesystem")


def test_scripts_run_passes_its_arguments_on_from_any_folder(missing, model, tmp_path):
    if not (ROOT / ".venv/installed").exists():
        missing("needs the environment that scripts/test sets up")
    (tmp_path / "my model").symlink_to(model)
    command = [ROOT / "scripts/run", "link", "--model", "my model"]
    printed = subprocess.check_output(command, cwd=tmp_path, input="high temperature\n", text=True)
    assert printed.startswith(f"high temperature\t{FEVER}\t")


@pytest.mark.parametrize(("command", "extras"), [("serve", "serve"), ("link", "")])
def test_scripts_run_installs_what_its_command_needs(tmp_path, command, extras):
    (tmp_path / "scripts").mkdir()
    shutil.copy(ROOT / "scripts/run", tmp_path / "scripts")
    (tmp_path / "scripts/setup").write_text('#!/bin/sh\necho "$@"\nexit 9')
    (tmp_path / "scripts/setup").chmod(0o755)
    done = subprocess.run([tmp_path / "scripts/run", command], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (9, extras)
