"""No command replaces a file that it did not write."""

import stat
from pathlib import Path

import pytest
import SimpleITK as sitk

from cbct_correction.cli.main import main
from cbct_correction.io.writing import write_volume
from support.scans import TINY_SPACING_MM, tiny_scan


def write_scan(name, seed=0):
    image = sitk.GetImageFromArray(tiny_scan(seed))
    image.SetSpacing(TINY_SPACING_MM[::-1])
    sitk.WriteImage(image, name)


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture(autouse=True)
def in_a_folder_with_a_scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scan("day1.nrrd")


@pytest.mark.parametrize("name", ["day2.nrrd", "day2.nii.gz", "day2.mhd"])
def test_another_scan_is_replaced_only_on_request(name, capsys):
    write_scan(name, seed=2)
    before = contents()
    assert main(["correct", "day1.nrrd", name]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert contents() == before
    assert main(["correct", "day1.nrrd", name, "--overwrite"]) == 0
    assert contents() != before


def test_the_voxels_of_another_header_are_kept():
    write_scan("x.mhd", seed=2)
    before = contents()
    assert main(["correct", "day1.nrrd", "x.nhdr"]) == 1
    assert contents() == before


@pytest.mark.parametrize("extension", [".nrrd", ".nii.gz", ".mhd"])
def test_an_earlier_result_is_replaced_with_its_permissions_and_without_its_mask(extension):
    output = Path(f"out{extension}")
    assert main(["correct", "day1.nrrd", str(output)]) == 0
    plain = set(contents())
    result = sitk.ReadImage(output)
    write_volume(result, output, borrowed=result > 0)
    assert f"out-borrowed{extension}" in contents()
    output.chmod(0o640)
    assert main(["correct", "day1.nrrd", str(output)]) == 0
    assert stat.S_IMODE(output.stat().st_mode) == 0o640
    assert set(contents()) == plain


def test_voxels_that_another_header_has_taken_over_are_kept():
    assert main(["correct", "day1.nrrd", "x.nhdr"]) == 0
    write_scan("x.mhd", seed=2)
    before = contents()
    assert main(["correct", "day1.nrrd", "x.nhdr"]) == 1
    assert contents() == before


def test_a_file_that_is_only_named_like_a_mask_stays():
    write_scan("out-borrowed.nrrd")
    for _ in range(2):
        assert main(["correct", "day1.nrrd", "out.nrrd"]) == 0
    assert "out-borrowed.nrrd" in contents()


@pytest.mark.parametrize(("flag", "name"), [("--csv", "a.csv"), ("--report", "a.html"), ("--save-template", "a.json")])
def test_a_document_is_replaced_only_if_it_is_ours(flag, name):
    Path("points.csv").write_text("label,l,p,s\nmuscle,90,90,8\n")
    command = ["measure", "day1.nrrd", "--rois", "points.csv", flag, name]
    Path(name).write_text("My notes on CBCTCorrection")
    assert main(command) == 1
    assert Path(name).read_text() == "My notes on CBCTCorrection"
    assert main([*command, "--overwrite"]) == 0
    assert main(command) == 0
