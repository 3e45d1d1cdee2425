import numpy as np
import pytest
from scipy import ndimage

from cbct_correction import measure
from support.bodies import GAS_MM, X, Y, ball, body, image, shaded

SCAN = shaded(body(noise_hu=20))


def against_scan(hu):
    return measure([image(SCAN), image(hu.astype(np.float32))]).as_dict()["images"][1]


def test_removing_shading_changes_no_anatomy():
    found = against_scan(body(noise_hu=20))
    assert (found["detail"], found["anatomy"]) == pytest.approx((1, 1), abs=0.03)
    assert [found[key] for key in ("outline_shift_mm", "gas_shift_mm", "gas_erased_ml", "gas_invented_ml")] == [0] * 4
    assert (found["failed"], found["verdict"]) == ([], "not verified")


def test_blurring_and_filling_with_water_lose_structure():
    assert against_scan(ndimage.gaussian_filter(SCAN, (0, 1.5, 1.5)))["detail"] < 0.7
    water = against_scan(np.where(body(gas_mm=None) > -1000, 0, -1000))
    assert (water["detail"], water["anatomy"], water["verdict"]) == (0, 0, "fail")


def test_a_moved_outline_is_measured():
    found = against_scan(body(half_width_mm=111, noise_hu=20))
    assert found["outline_shift_mm"] == pytest.approx(9, abs=1.5)
    assert ["outline_shift_mm"] in found["failed"]


def test_erased_invented_and_moved_gas_show_up():
    ball_ml = ball(GAS_MM, 12).sum() * 0.027
    erased = against_scan(body(gas_mm=None, noise_hu=20))
    assert (erased["gas_erased_ml"], erased["gas_invented_ml"]) == pytest.approx((ball_ml, 0), rel=0.15)
    assert ["gas_shift_mm"] in erased["failed"]
    invented = against_scan(np.where(ball((50, -10, 0), 12), -1000, SCAN))
    assert (invented["gas_erased_ml"], invented["gas_invented_ml"]) == pytest.approx((0, ball_ml), rel=0.15)
    assert against_scan(body(gas_mm=(-31, 20, 0), noise_hu=20))["gas_shift_mm"] == pytest.approx(9, abs=1.5)


@pytest.mark.parametrize("rim", ["dark", "bright"])
def test_removing_a_rim_from_the_edge_of_the_field_changes_no_anatomy(rim):
    truth = np.where(np.hypot(X, Y) < 85, body(gas_mm=None, noise_hu=10), -1000)
    truth[ball((0, 66, 0), 12)] = -620
    nearness = np.exp((np.hypot(X, Y) - 85) / 20).clip(max=1)
    scan = (truth + 1000) * (1 - 0.8 * nearness if rim == "dark" else 1 + 2 * nearness * (Y > 0) * Y / 85) - 1000
    found = measure([image(scan.astype(np.float32)), image(truth.astype(np.float32))]).as_dict()["images"][1]
    assert found["anatomy"] > 0.9
    assert found["outline_shift_mm"] == 0
    assert found["gas_invented_ml"] == found["gas_erased_ml"] == 0


def test_a_grown_outline_is_measured():
    assert against_scan(body(half_width_mm=126, noise_hu=20))["outline_shift_mm"] == pytest.approx(6, abs=1.5)
