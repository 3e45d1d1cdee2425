"""The bundled weights of the papers' networks do their job."""

import numpy as np
import pytest

from benchmarks import accuracy
from benchmarks.cases import corrected, simulated_pair
from cbct_correction import load_model
from cbct_correction.models.catalog import find_model
from support.scans import voxels

pytestmark = pytest.mark.parametrize("name", ["unet", "res-cycle-gan"])


def test_it_is_small_and_says_how_it_was_made(name):
    assert find_model(name).stat().st_size <= 5e6
    assert "simulated" in load_model(name).card.training["data"]


def test_it_halves_the_error_of_simulated_test_subjects(name):
    rng, errors = np.random.default_rng(7), []
    for cts in accuracy.cts_by_site().values():
        cbct, truth, body = simulated_pair(cts[0], rng)
        images = (cbct, corrected(cbct, load_model(name)))
        errors.append([np.abs(voxels(image) - voxels(truth))[body].mean() for image in images])
    before, after = np.mean(errors, 0)
    assert after <= before / 2


def test_it_meets_its_targets_on_the_real_abdomen(name):
    cbct, ct = accuracy.real("abdomen-cbct").image, accuracy.real("abdomen-ct").image
    figures = accuracy.scorer()(cbct, corrected(cbct, load_model(name)), ct)
    assert figures["mae"] <= 150
    assert figures["detail"] >= 0.5
