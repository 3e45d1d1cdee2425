"""The bundled weights do their job. `make accuracy` measures the same at length."""

import numpy as np
import pytest

from benchmarks import accuracy
from benchmarks.accuracy import scans
from benchmarks.cases import corrected
from cbct_correction import load_model
from support.scans import like, small_pair, voxels

MODEL = load_model()
CBCT, CT = small_pair()


def test_it_removes_most_of_the_error_from_a_simulated_scan():
    body = voxels(CT) > -500
    before, after = (np.abs(voxels(image) - voxels(CT))[body].mean() for image in (CBCT, corrected(CBCT, MODEL)))
    assert after < before / 3


def test_it_leaves_a_clean_phantom_alone():
    assert scans.moved_hu(CT, corrected(CT, MODEL)) <= 5


@pytest.mark.parametrize("contrast", [-0.1, 0.1, 0.3])
def test_a_24_mm_lesion_keeps_its_contrast(contrast):
    z, y, x = np.indices(voxels(CT).shape, sparse=True)
    lesion = (4 * (z - 10)) ** 2 + (3 * (y - 60)) ** 2 + (3 * (x - 44)) ** 2 <= 12**2
    with_lesion = like(CBCT, (voxels(CBCT) + 1000) * (1 + contrast * lesion) - 1000)
    after, plain = (voxels(corrected(image, MODEL))[lesion].mean() + 1000 for image in (with_lesion, CBCT))
    assert after / plain - 1 == pytest.approx(contrast, rel=0.2)


def test_it_meets_its_targets_on_the_real_abdomen():
    cbct, ct = accuracy.real("abdomen-cbct").image, accuracy.real("abdomen-ct").image
    figures = accuracy.scorer()(cbct, corrected(cbct, MODEL), ct)
    assert figures["mae"] <= 128
    assert figures["shading"] <= 42
    assert 0.85 <= figures["detail"] <= 1.15
    assert figures["anatomy"] >= 0.8


@pytest.mark.parametrize("name", ["pelvis_02", "thorax_09", "headneck_03"])
def test_it_leaves_a_clean_ct_alone(name):
    ct = scans.ct_part(name, length_mm=48)
    assert scans.moved_hu(ct, corrected(ct, MODEL)) <= 5


@pytest.mark.parametrize("name", scans.CATPHANS)
def test_it_does_not_harm_a_real_catphan(name):
    phantom = accuracy.real(name).image
    assert scans.moved_hu(phantom, corrected(phantom, MODEL)) <= 10
