import shutil

import pytest
import SimpleITK as sitk
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from cbct_correction import train
from cbct_correction.models.card import read_card
from cbct_correction.training.data.store import Library
from cbct_correction.training.run import files
from support.pairs import image, pair, tiny, write_pairs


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


def test_a_run_that_was_split_by_keys_alone_resumes_with_that_split(tmp_path, monkeypatch):
    def stop(fraction, step):
        if step.startswith("Training"):
            raise KeyboardInterrupt

    pairs, run = fractions(tmp_path / "pairs", 2), tmp_path / "run"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Library, "join_by_ct", lambda *_: None)
        train(pairs, run, tiny("unet", steps=2), progress=stop)
    with safe_open(path := run / files.CHECKPOINT, "pt") as file:
        metadata = {key: text.replace('"patients_by": "key and CT", ', "") for key, text in file.metadata().items()}
    save_file({name: tensor.clone() for name, tensor in load_file(path).items()}, path, metadata)
    shutil.rmtree(run / files.CACHE)
    assert held_out(pairs, run) == {"pairs": 1, "patients": 1}
