import os
import subprocess
import sys

from helpers import ROOT


def test_the_benchmark_runs_with_no_data_and_no_network(tmp_path):
    command = [ROOT / "scripts/benchmark", "--offline", "--tiny", "--scale", "0.002"]
    command += ["--only", "documents", "--work", tmp_path]
    environment = os.environ | {"PYTHON": sys.executable, "HF_HUB_OFFLINE": "1"}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert "| mcn-uima, 2 cores | " in printed
