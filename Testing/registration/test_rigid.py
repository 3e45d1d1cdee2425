import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from cbct_correction import read_volume
from cbct_correction.image.filters import interpolated
from cbct_correction.image.scan import Scan
from cbct_correction.registration.alignment import check_alignment
from cbct_correction.registration.rigid import register_rigid
from support.bodies import body, rigid, scan, shaded
from support.shared_data import shared_data


@pytest.mark.parametrize(
    "motion", [rigid((3, -4, 8), (20, -15, 17)), rigid((0, 0, -10), (300, -200, 900)), rigid((10, -10, 14), (0, 30, 0))]
)
def test_a_truncated_shaded_scan_is_registered_from_any_shift(motion):
    left = register_rigid(scan(shaded(body(noise_hu=20), field_mm=95)), scan(body()).moved(motion)) @ motion
    assert np.linalg.norm(left[:3, 3]) < 1
    assert np.degrees(Rotation.from_matrix(left[:3, :3]).magnitude()) < 0.5


@pytest.mark.parametrize(
    ("motion", "problem"),
    [
        (rigid(shift_mm=(12, 0, 0)), "12 mm away"),
        (rigid(shift_mm=(0, 0, 15)), "15 mm away"),
        (rigid(degrees=(0, 0, 15)), "mm away"),
        (rigid(shift_mm=(0, 0, 500)), "hardly overlap"),
    ],
)
def test_a_displaced_reference_is_not_aligned(motion, problem):
    assert problem in check_alignment(scan(shaded(body(noise_hu=20))), scan(body()).moved(motion)).problem


def test_shading_truncation_weight_loss_moved_gas_and_a_small_shift_are_no_misalignment():
    today = scan(shaded(body(half_width_mm=112, gas_mm=(0, 25, 5), noise_hu=30), field_mm=100))
    assert check_alignment(today, scan(body()).moved(rigid(shift_mm=(1, 2, 1)))).problem == ""


@pytest.mark.parametrize(("shift_mm", "said"), [((0, 1, 0), ""), ((0, 0, 4), "about 4 mm"), ((3, 0, 0), "about 3 mm")])
def test_a_loose_alignment_is_stated_with_its_distance(shift_mm, said):
    alignment = check_alignment(scan(shaded(body(noise_hu=20))), scan(body()).moved(rigid(shift_mm=shift_mm)))
    assert (alignment.problem, bool(alignment.note)) == ("", bool(said))
    assert said in alignment.note


def test_the_real_abdomen_is_loosely_aligned_until_its_ct_is_displaced():
    cbct, ct = (Scan.of(read_volume(shared_data(f"real/abdomen-{kind}.zip")).image) for kind in ("cbct", "ct"))
    alignment = check_alignment(cbct, ct)
    assert (alignment.problem, round(alignment.offset_mm)) == ("", 14)
    for shift_mm in ((15, 0, 0), (0, -15, 0), (0, 0, -15), (0, 0, 35)):
        assert check_alignment(cbct, ct.moved(rigid(shift_mm=shift_mm))).problem, shift_mm


@pytest.mark.parametrize("shape", [(5, 6, 7), (1, 4, 2)])
def test_interpolation_agrees_with_scipy_in_value_and_slope_also_beyond_the_border(shape):
    rng = np.random.default_rng(0)
    volume, at = rng.random(shape), rng.integers(-2, 8, (200, 3)) + rng.uniform(0.1, 0.9, (200, 3))

    def expected(step):
        return ndimage.map_coordinates(volume, (at + step).T, order=1, mode="nearest")

    values, slopes = interpolated(volume, at)
    assert values == pytest.approx(expected(0), abs=1e-5)
    assert np.allclose(slopes.T, np.array([expected(way / 20) - expected(0) for way in np.eye(3)]) * 20, atol=1e-5)
