"""Volumes that release 0.2.0 corrected. `make_corrected.py` wrote them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from cbct_correction import Record, read_volume
from cbct_correction.cli.main import main
from support.scans import voxels

WAYS = ["plain", "guided", "extended"]


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("corrected.tar.xz"), tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("way", WAYS)
def test_the_record_opens_in_every_format_and_the_volume_is_not_corrected_again(way, capsys):
    nrrd, nifti, dicom = (Record.of(read_volume(way + extension).image) for extension in (".nrrd", ".nii.gz", ""))
    assert (nrrd.truncated, bool(nrrd.guide), bool(nrrd.extension)) == (
        way != "extended",
        way != "plain",
        way == "extended",
    )
    assert nrrd.model == dicom.model == "shading" and nrrd.model_sha256.startswith(dicom.model_sha256)
    assert nrrd.guide == nifti.guide == dicom.guide and nrrd.truncated == dicom.truncated
    for extension in (".nrrd", ".nii.gz", ""):
        assert main(["correct", way + extension, "again.nrrd"]) == 1
        assert "already been corrected" in capsys.readouterr().err


@pytest.mark.parametrize("way", WAYS)
def test_it_exports_as_the_series_that_the_release_wrote(way):
    assert main(["export", f"{way}.nrrd", "now", "--source", "scan", "--allow-truncated"]) == 0
    now, then = (read_volume(folder).image for folder in ("now", way))
    assert np.array_equal(voxels(now), voxels(then)) and Record.of(now) == Record.of(then)
    assert Path("now/RTSTRUCT.borrowed.dcm").exists() == (way == "extended")
