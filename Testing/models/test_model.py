import json
import pickle
from dataclasses import replace

import pytest
import safetensors.torch
import torch

from cbct_correction import CBCTError, load_model
from cbct_correction.models.catalog import bundled_models
from cbct_correction.models.model import save_model

MODEL = load_model()


def test_a_saved_model_comes_back_whole(tmp_path):
    card = replace(MODEL.card, name="Clínica 1")
    save_model(card, MODEL.network, tmp_path / "mine.safetensors")
    loaded = load_model(tmp_path / "mine.safetensors")
    assert loaded.card == card
    torch.testing.assert_close(loaded.network.state_dict(), MODEL.network.state_dict(), rtol=0, atol=0)
    assert loaded.sha256 != MODEL.sha256


@pytest.mark.parametrize(("name", "path"), bundled_models().items())
def test_bundled_models_are_small_and_say_how_they_were_made_and_measured(name, path):
    card = load_model(name).card
    assert path.stat().st_size <= 5_000_000
    assert card.name == name
    assert card.training and card.results


def file_with(weights=None, **changes):
    ((key, card),) = MODEL.card.as_metadata().items()
    tensors = {name: tensor.contiguous() for name, tensor in (MODEL.network.state_dict() | (weights or {})).items()}
    return safetensors.torch.save(tensors, {key: json.dumps(json.loads(card) | changes)})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"", "not a model"),
        (lambda: pickle.dumps({"weights": 1}), "not a model"),
        (lambda: file_with()[:-100], "cut short"),
        (lambda: safetensors.torch.save({"w": torch.ones(1)}), "no model card"),
        (lambda: file_with(format_version=2), "newer CBCTCorrection"),
        (lambda: file_with(architecture="other"), "newer CBCTCorrection"),
        (lambda: file_with(spacing_mm=[0, 4, 4]), "impossible spacing_mm"),
        (lambda: file_with(settings={"widths": [10**6] * 4}), "do not fit"),
        (lambda: file_with(settings={"widths": [1] * 200_000}), "impossible settings"),
        (lambda: file_with(patch_size=[1024] * 3), "impossible patch_size"),
        (lambda: file_with(patch_size=[64, 512, 512]), "impossible patch_size"),
        (lambda: file_with(patch_size=[8, 30, 30]), "cannot take patches"),
        (lambda: file_with(name=None), "impossible text"),
        (lambda: file_with({"head.bias": torch.full((8,), torch.nan)}), "not finite"),
    ],
)
def test_a_file_that_is_no_model_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "model.safetensors").write_bytes(content())
    with pytest.raises(CBCTError, match=cause):
        load_model(tmp_path / "model.safetensors")


def test_an_unknown_name_lists_the_bundled_models():
    with pytest.raises(CBCTError, match="shading"):
        load_model("shadnig")
