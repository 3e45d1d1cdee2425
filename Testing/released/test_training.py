"""Models and interrupted runs open as release 0.2.0 stored them. make_training.py says how they were made."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import CBCTError, TrainOptions, correct, cross_validate, train
from cbct_correction.models.card import read_card
from support.pairs import tiny
from support.pictures import draw_nothing
from support.scans import voxels

pytestmark = pytest.mark.filterwarnings("ignore::cbct_correction.CBCTWarning")


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("training.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    draw_nothing(monkeypatch)


def errors(path):
    rows = csv.DictReader(Path(path).read_text("utf-8-sig").splitlines())
    return {(row["case"], row["fold"], row["method"]): float(row["mae"]) for row in rows if row["mae"]}


@pytest.mark.parametrize("network", ["shading", "unet", "res-cycle-gan"])
def test_a_model_corrects_as_it_did(network):
    corrected = correct(sitk.ReadImage("pairs/Doe_0/cbct.nrrd"), f"{network}.safetensors")
    np.testing.assert_allclose(voxels(corrected), voxels(sitk.ReadImage(f"{network}.nrrd")), atol=1)


def test_an_interrupted_training_ends_as_it_would_have():
    comparison = train("pairs", "train").comparison
    for name, scores in json.loads(Path("comparison.json").read_text()).items():
        assert comparison[name]["mae_hu"] == pytest.approx(scores["mae_hu"], abs=1)
    assert not Path("train/.pairs").exists()


def test_an_interrupted_cross_validation_ends_as_it_would_have():
    assert not cross_validate("pairs", "crossval", tiny("shading", filters=2, learning_rate=5e-3)).problems
    assert errors("crossval/scores.csv") == pytest.approx(errors("scores.csv"), abs=1)


def test_a_model_is_not_tested_on_its_training_patients_after_a_case_is_renamed():
    Path("pairs/Doe_0").rename("pairs/Zed")
    with pytest.raises(CBCTError, match="was trained on these pairs"):
        cross_validate("pairs", "study", start="shading.safetensors")
    other_seed = train("pairs", "other", TrainOptions(steps=1, seed=1), "shading.safetensors").comparison
    own = read_card(Path("shading.safetensors")).results["comparison"]["uncorrected"]
    assert other_seed["uncorrected"]["mae_hu"] == pytest.approx(own["mae_hu"], abs=0.01)
