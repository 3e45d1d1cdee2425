import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def test_the_wheel_installs_a_working_command_with_its_weights(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path, ROOT], check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run([tmp_path / "bin" / "cbct-correction", "models"], env=environment, capture_output=True)
    assert b"shading (default)" in done.stdout
    assert (tmp_path / "cbct_correction" / "models" / "weights" / "shading.safetensors").is_file()
    assert not (tmp_path / "CBCTCorrectionLib").exists()
