import sys

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction import CBCTError
from cbct_correction.comparison.forest import apply_forest, fit_forest
from cbct_correction.comparison.tissue_shading import correct_shading
from support.bodies import X, Y, body, image, shaded


def error_hu(corrected, ct):
    return np.abs(sitk.GetArrayFromImage(corrected) - ct)[ct > -500].mean()


@pytest.mark.parametrize("seed", range(4))
def test_segmentation_removes_any_cupping_and_tilt_and_keeps_fat_apart_from_muscle(seed):
    level, cupping, tilt = np.random.default_rng(seed).uniform((0.65, -0.2, -0.1), (1.2, 0.2, 0.1))
    ct = body(noise_hu=10)
    cbct = (ct + 1000) * level * (1 + cupping * (X**2 + Y**2) / 120**2 + tilt * X / 120) - 1000
    assert error_hu(correct_shading(image(cbct)), ct) < 15


def test_the_result_has_the_scans_grid_padding_and_metal_however_it_is_stored():
    cbct = shaded(body(noise_hu=10), field_mm=100)
    cbct[12, 36, 44] = 8000
    turned = sitk.DICOMOrient(image(cbct), "RAI")
    result = correct_shading(turned)
    assert (result.GetOrigin(), result.GetDirection()) == (turned.GetOrigin(), turned.GetDirection())
    hu = sitk.GetArrayFromImage(sitk.DICOMOrient(result, "LPS"))
    assert np.array_equal(hu, sitk.GetArrayFromImage(correct_shading(image(cbct))))
    assert hu[12, 36, 44] == 8000 and (hu[cbct == -1000] == -1000).all()


def test_a_scan_without_soft_tissue_is_refused():
    with pytest.raises(CBCTError, match="too little soft tissue"):
        correct_shading(image(np.where(np.hypot(X, Y) < 4, X, -1000)))


def test_the_forest_corrects_a_body_that_it_has_not_seen_and_keeps_its_gas():
    # The CTs lack the gas that their scans have, which must not teach it to fill gas in.
    pairs = ((image(shaded(body(width, noise_hu=10))), image(body(width, gas_mm=None))) for width in (105, 125))
    forest, ct = fit_forest(pairs, trees=4), body(115, gas_mm=(20, 30, 10))
    corrected = apply_forest(forest, image(np.where(ct > -1000, shaded(ct), -1000 + 20 * (np.hypot(X, Y) < 60))))
    assert error_hu(corrected, ct) < error_hu(image(shaded(ct)), ct) / 5
    assert sitk.GetArrayFromImage(corrected)[(ct == -1000) & (np.hypot(X, Y) < 60)].mean() < -850


def test_the_forest_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.ensemble", None)
    with pytest.raises(CBCTError, match=r"cbct-correction\[scikit-learn\]"):
        fit_forest([])
