"""Runs the module in the Slicer application that the SLICER variable or the PATH names."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from CBCTCorrectionLib import MODULE_FOLDER
from support.application import UNAVAILABLE, WITH_MODULE, run_slicer
from support.pairs import tiny, write_pairs

pytestmark = pytest.mark.skipif(bool(UNAVAILABLE), reason=UNAVAILABLE)

HEADLESS = (
    "--no-main-window",
    "--disable-settings",
    "--python-script",
    str(MODULE_FOLDER / "Scripts/headless.py"),
    "--",
)


@pytest.fixture(autouse=True)
def outside_the_repository(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> None:
    """With no DICOM database set, Slicer makes one in the working folder."""
    monkeypatch.chdir(tmp_path_factory.mktemp("working"))


def test_the_modules_self_tests_pass(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "cbct_correction.py").write_text("raise ImportError('another copy hid the bundled engine')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    run = run_slicer(*WITH_MODULE, "--python-code", "slicer.selfTests['CBCTCorrection']()")
    log = run.stdout + run.stderr
    assert run.returncode == 0, log
    assert "\nOK" in log, log
    assert "Traceback" not in log, f"An exception in a Qt slot or a VTK observer is only printed:\n{log}"
    assert "Attempted to paint" not in log, log


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_quitting_mid_run_leaves_no_process_and_no_scan(tmp_path: Path) -> None:
    script, facts = tmp_path / "quit.py", tmp_path / "facts.json"
    script.write_text(
        f"""
import json, os, pathlib, signal, slicer
from CBCTCorrectionLib.selftest import support
panel, before = support.moduleWidget().tabs["Correct"], support.jobFolders()
support.addScan()
support.settle()
panel.applyButton.click()
pid = support.waitForChild(panel.jobView)
os.kill(pid, signal.SIGSTOP)  # so that it can neither finish nor stop by itself
pathlib.Path({str(facts)!r}).write_text(json.dumps([pid, *map(str, support.jobFolders() - before)]))
"""
    )
    run = run_slicer(*WITH_MODULE, "--no-main-window", "--python-script", script)
    assert run.returncode == 0, run.stdout + run.stderr
    pid, folder = json.loads(facts.read_text())
    assert not Path(folder).exists()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_headless_corrects_a_file(tmp_path: Path) -> None:
    source, target = tmp_path / "scan de Zoé.nrrd", tmp_path / "scan corrigé.nrrd"
    voxels = np.full((6, 64, 64), -1000, np.int16)
    voxels[:, 16:48, 16:48] = -100
    scan = sitk.GetImageFromArray(voxels)
    scan.SetSpacing((4, 4, 3))
    sitk.WriteImage(scan, source)
    run = run_slicer(*HEADLESS, "correct", source, target)
    assert run.returncode == 0, run.stdout + run.stderr
    assert target.name in run.stdout
    assert sitk.ReadImage(target).GetSize() == scan.GetSize()


def test_headless_trains(tmp_path: Path) -> None:
    run = run_slicer(
        *HEADLESS, "train", write_pairs(tmp_path / "pairs"), tmp_path / "run", *tiny("unet").as_arguments()
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "This model (step 4)" in run.stdout
    assert (tmp_path / "run" / "model.safetensors").is_file()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [(["models", "absent"], 1, "error: 'absent'"), (["correct"], 2, "required: INPUT")],
)
def test_headless_exits_with_the_commands_code(arguments: list[str], code: int, message: str) -> None:
    run = run_slicer(*HEADLESS, *arguments)
    assert run.returncode == code, run.stdout + run.stderr
    assert message in run.stdout + run.stderr
