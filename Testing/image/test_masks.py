import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from cbct_correction.image.field_of_view.masks import scanned_interior
from cbct_correction.image.filters import dilated, eroded
from cbct_correction.image.masks import SKIN_HU, body_mask, mismatched_gas
from support.bodies import GAS_MM, GRID, X, Y, ball, body, shaded

SPACING_MM = GRID.spacing_mm


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.tuples(*[st.integers(0, 6)] * 3), st.integers(0, 99))
def test_dilation_and_erosion_are_scipys(radii, seed):
    mask, box = np.random.default_rng(seed).random((5, 9, 14)) < 0.02, np.ones(2 * np.array(radii) + 1, bool)
    assert np.array_equal(dilated(mask, radii), ndimage.maximum_filter(mask, footprint=box, mode="constant"))
    assert np.array_equal(eroded(~mask, radii), ndimage.minimum_filter(~mask, footprint=box, mode="nearest"))


def test_the_field_of_view_leaves_out_blank_voxels_but_not_gas_that_looks_like_them():
    hu = shaded(body(), field_mm=75)
    hu[:4] = -1000
    field, radius = scanned_interior(hu, SPACING_MM), np.hypot(X, Y)
    assert field[5:][radius[5:] < 68].all()
    assert not field[radius > 75].any()
    assert not field[:5].any()


def test_the_body_holds_its_gas_and_not_the_couch():
    hu = body()
    hu[:, 70] = 200
    mask = body_mask(hu > SKIN_HU, SPACING_MM)
    assert mask[ball(GAS_MM, 12)].all()
    assert not mask[:, 70].any()
    assert (mask == (body(gas_mm=None) > SKIN_HU)).mean() > 0.98


def test_only_gas_that_one_scan_lacks_is_mismatched():
    cbct = shaded(body())
    assert not mismatched_gas(cbct, body(), SPACING_MM).any()
    mismatch = mismatched_gas(cbct, body(gas_mm=None), SPACING_MM)
    assert mismatch[ball(GAS_MM, 12)].all()
    assert not mismatch[~ball(GAS_MM, 18)].any()
