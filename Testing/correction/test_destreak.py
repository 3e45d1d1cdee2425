import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import CorrectionOptions
from cbct_correction.correction.stages.destreak import DESTREAKED_NOTE, DestreakStage
from cbct_correction.correction.state import CorrectionState
from cbct_correction.progress import silent

Y, X = np.mgrid[-63.5:64, -63.5:64]
BODY, INTERIOR = np.hypot(Y, X) < 58, np.hypot(Y, X) < 45
TRUTH = np.where(BODY, 40.0, -1000.0) + np.zeros((3, 1, 1))
NOISY = TRUTH + BODY * np.random.default_rng(0).normal(0, 25, TRUTH.shape)


def run(hu, shading_hu=0, **what):
    image = sitk.GetImageFromArray(hu.round().astype(np.int16))
    image.SetSpacing((1, 1, 3))
    state = CorrectionState(image)
    state.shading_hu = shading_hu
    DestreakStage(CorrectionOptions(device="cpu"), **what).run(state, silent)
    return state.scan.hu.astype(float), state.uncertainty_hu, state.record


def test_it_halves_noise_keeps_the_level_and_says_that_it_ran():
    hu, uncertainty, record = run(NOISY)
    assert hu[:, INTERIOR].std() < 25 / 2
    assert hu[:, INTERIOR].mean() == pytest.approx(40, abs=3)
    assert record.destreaked
    assert DESTREAKED_NOTE in record.notes
    assert uncertainty is None


def test_metal_and_blank_air_are_untouched():
    seeded = NOISY.copy()
    seeded[1, 60:62, 60:62] = 6000
    hu, _, _ = run(seeded)
    assert (hu[1, 60:62, 60:62] == 6000).all()
    assert (hu[:, ~BODY] == -1000).all()


@pytest.mark.parametrize(("radius_mm", "change_hu"), [(12, -100), (4, 100), (5, -1040)])
def test_lesions_and_gas_keep_their_contrast(radius_mm, change_hu):
    distance_mm = np.hypot(Y - 10, X + 12)
    difference = run(NOISY + change_hu * (distance_mm < radius_mm))[0] - run(NOISY)[0]
    assert difference[:, distance_mm < radius_mm - 1].mean() == pytest.approx(change_hu, rel=0.2)


def test_the_uncertainty_alone_changes_no_voxel_and_counts_the_noise_that_stays():
    hu, uncertainty, record = run(NOISY, redraw=False, estimate_error=True)
    assert np.array_equal(hu, NOISY.round())
    assert not record.destreaked
    assert not uncertainty[:, ~BODY].any()
    assert uncertainty[:, INTERIOR].mean() == pytest.approx(np.abs(NOISY - TRUTH)[:, INTERIOR].mean(), rel=0.5)
    assert run(NOISY, estimate_error=True)[1][:, INTERIOR].mean() < uncertainty[:, INTERIOR].mean()


def test_a_smooth_result_of_a_large_correction_is_not_taken_for_certain():
    assert run(TRUTH, estimate_error=True)[1][:, INTERIOR].mean() < 15
    assert run(TRUTH, shading_hu=150, estimate_error=True)[1][:, INTERIOR].mean() > 40
