import json
import re
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

import cbct_correction
from cbct_correction.cli.main import main
from support.scans import small_pair, voxels

COMMAND = [sys.executable, "-m", "cbct_correction"]


@pytest.fixture(autouse=True)
def in_a_folder_with_a_scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", cbct_correction.__path__[0] + "/..")
    monkeypatch.delenv("CBCT_CORRECTION_DEBUG", raising=False)
    sitk.WriteImage(small_pair()[0], "scan.nrrd")


def test_correct_writes_what_the_python_call_returns(capfd):
    assert main(["correct", "scan.nrrd", "new földer/out.nii.gz"]) == 0
    result = cbct_correction.read_volume("new földer/out.nii.gz").image
    assert np.array_equal(voxels(result), voxels(cbct_correction.correct(small_pair()[0])))
    out, err = capfd.readouterr()
    assert "out.nii.gz" in out
    assert err == ""


def test_correct_says_when_the_body_is_cut(capfd):
    sitk.WriteImage(small_pair(diameter_mm=250)[0], "narrow.nrrd")
    assert main(["correct", "narrow.nrrd", "out.nrrd"]) == 0
    assert "cuts the body" in capfd.readouterr().err
    assert sitk.ReadImage("out.nrrd").GetMetaData("cbct_correction_truncated") == "true"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.nrrd out.nrrd", "does not exist"),
        ("cut.nrrd out.nrrd", "cut"),
        ("colour.nrrd out.nrrd", "colour"),
        ("4d.nrrd out.nrrd", "4D"),
        ("empty.nrrd out.nrrd", "empty"),
        ("huge.nrrd out.nrrd", "too large"),
        ("scan.nrrd out.nrrd --model cut.nrrd", "not a model"),
        ("scan.nrrd ./scan.nrrd", "overwrite the input"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing_behind(tmp_path, capfd, arguments, cause):
    scan, content = small_pair()[0], (tmp_path / "scan.nrrd").read_bytes()
    (tmp_path / "cut.nrrd").write_bytes(content[:-5000])
    (tmp_path / "huge.nrrd").write_bytes(content.replace(b"sizes: 128 128 20", b"sizes: 9000 9000 9000"))
    for name, image in (("colour", sitk.Compose([scan] * 3)), ("4d", sitk.JoinSeries([scan] * 2)), ("empty", scan * 0)):
        sitk.WriteImage(image, f"{name}.nrrd")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["correct", *arguments.split()]) == 1
    out, err = capfd.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in re.sub(r"\w+\.nrrd", "", err)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("arguments", ["", "correct scan.nrrd", "correct scan.nrrd out.nrrd --overlap 2"])
def test_wrong_usage_exits_with_2(arguments):
    assert main(arguments.split()) == 2


def test_help_loads_nothing_beyond_the_standard_library():
    done = subprocess.run([sys.executable, "-S", "-m", "cbct_correction", "correct", "--help"], capture_output=True)
    assert done.returncode == 0
    assert b"--model" in done.stdout


def test_models_lists_the_default_and_shows_a_card(capsys):
    assert main(["models"]) == 0
    assert "shading (default)" in capsys.readouterr().out
    assert main(["models", "shading"]) == 0
    assert json.loads(capsys.readouterr().out)["architecture"] == "shading"


def test_the_demo_lowers_the_error_draws_a_picture_and_can_be_repeated(tmp_path, capsys):
    assert main(["demo", "--sample-only"]) == 0
    assert main(["demo"]) == 0
    before, after = map(float, re.findall(r"([\d.]+) HU", capsys.readouterr().out))
    assert after < before / 2
    assert (tmp_path / "demo" / "demo.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_does_not_overwrite_a_real_scan(tmp_path, capsys):
    content = (tmp_path / "scan.nrrd").rename("ct.nrrd").read_bytes()
    assert main(["demo", "."]) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize("cancel", [False, True])
def test_a_child_reports_in_json_lines_and_stops_when_its_stdin_closes(tmp_path, cancel):
    command = [*COMMAND, "--child", "correct", "scan.nrrd", "out.nrrd"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert json.loads(child.stdout.readline()) == {"event": "start", "pid": child.pid}
        if cancel:
            child.stdin.close()
        events = [json.loads(line) for line in child.stdout]
        assert child.wait() == (130 if cancel else 0)
    assert (tmp_path / "out.nrrd").exists() != cancel
    assert [event["truncated"] for event in events if event["event"] == "result"] == ([] if cancel else [False])
    fractions = [event["fraction"] for event in events if event["event"] == "progress"]
    assert fractions == sorted(fractions)
