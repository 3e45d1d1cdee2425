import shutil
from dataclasses import replace

import pytest
import SimpleITK as sitk

from cbct_correction import CBCTError, TrainOptions, cross_validate, train
from cbct_correction.datasets.cases import find_cases
from cbct_correction.models.card import read_card
from cbct_correction.registration.alignment import Alignment
from cbct_correction.training.data import pair as pair_reading
from cbct_correction.training.data.pair import read_pair
from support.pairs import image, pair, tiny, write_pairs

pytestmark = pytest.mark.filterwarnings("ignore:The trained model is no better")

BRIEFLY = TrainOptions(steps=1, batch_size=1, patch_size=16)


def fractions(folder, patients):
    """Two scans of each patient, with no key, and with the CT in two formats."""
    for number, case in enumerate(sorted(write_pairs(folder, patients).iterdir())):
        (again := case.with_name(f"{case.name} again")).mkdir()
        sitk.WriteImage(image(pair(number)[0] + 5), again / "cbct.nrrd")
        sitk.WriteImage(image(pair(number)[1]), again / "ct.nii.gz")
    return folder


def held_out(pairs, run, warn=print):
    return read_card(train(pairs, run, tiny("unet", steps=2), warn=warn).model).training["validation_set"]


def test_cases_with_one_ct_are_held_out_together(tmp_path):
    assert held_out(fractions(tmp_path / "pairs", 2), tmp_path / "run") == {"pairs": 2, "patients": 1}


def test_scans_of_a_single_ct_train_with_a_warning(tmp_path):
    said = []
    assert held_out(fractions(tmp_path / "pairs", 1), tmp_path / "run", said.append) == {"pairs": 1, "patients": 1}
    assert "all are of one patient" in said[0]


@pytest.fixture(scope="module")
def model(pairs, tmp_path_factory):
    return train(pairs, tmp_path_factory.mktemp("mine"), tiny("unet", steps=1, validation_share=0.4), warn=print).model


def test_fine_tuning_validates_on_no_patient_that_the_model_or_its_ancestor_learnt_from(model, pairs, tmp_path):
    (pairs := shutil.copytree(pairs, tmp_path / "pairs")).joinpath("Doe_0").rename(pairs / "Zed")
    first = read_card(model).training["scans"]
    for seed in (1, 2):
        model = train(pairs, tmp_path / str(seed), replace(BRIEFLY, seed=seed), model).model
        validated = read_card(model).training["validation_set"]["patients"]
        learnt = set(read_card(model).training["scans"]["training"])
        assert validated == 1 and set() < set(first["validation"]) - learnt and learnt >= set(first["training"])


def test_a_model_is_not_tested_on_its_own_scans_however_they_are_named_stored_or_mixed(model, pairs, tmp_path):
    mixed, learnt = tmp_path / "pairs", read_card(model).training["scans"]["training"]
    for case in find_cases(pairs):
        if read_pair(case, False).facts["ct_digest"] in learnt:
            (renamed := mixed / case.folder.name[::-1]).mkdir(parents=True)
            for role, path in case.files().items():
                sitk.WriteImage(sitk.ReadImage(path), renamed / f"{role}.mha")
    with pytest.raises(CBCTError, match="trained on all these patients"):
        train(mixed, tmp_path / "run", BRIEFLY, model)
    with pytest.raises(CBCTError, match="has seen 3 of their patients"):
        cross_validate(mixed, tmp_path / "run", tiny("unet"), compare=[model])
    assert not (tmp_path / "run").exists()


def test_a_loose_alignment_is_stated_with_its_distance_wherever_the_pair_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(pair_reading, "check_alignment", lambda *_: Alignment(offset_mm=14.2))
    pairs, said = write_pairs(tmp_path / "pairs", 3), []
    result = train(pairs, tmp_path / "run", tiny("unet", steps=1), warn=said.append)
    assert "'Doe_" in said[0] and "about 14 mm" in said[0]
    assert "2 of the 2 training pairs is loose, by up to 14 mm" in read_card(result.model).training["notes"][0]
    assert "1 of the 1 validation pairs is loose, by up to 14 mm" in result.table()
    said.clear()
    study = cross_validate(pairs, tmp_path / "study", tiny("unet", steps=1), warn=said.append)
    assert len(said) == 3
    for text in (study.text, study.report.read_text("utf-8")):
        assert "3 of the 3 scored pairs is loose, by up to 14 mm" in text
    assert study.report.with_name("scores.csv").read_text("utf-8").endswith(",14.2\n")
