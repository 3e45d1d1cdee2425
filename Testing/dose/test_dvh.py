import numpy as np
import pytest
from scipy.optimize import brentq

from cbct_correction.dose.anatomy import Anatomy
from cbct_correction.dose.dvh import VOLUME_PERCENT, SampledStructure
from cbct_correction.evaluation.depth.density_table import DEFAULT_TABLE
from cbct_correction.image.scan import Scan
from support.plans import box, centred_grid, prism

SLICES, DOSE_GRID = centred_grid((100, 100, 100), 1), centred_grid((40, 40, 40), 2.5)
RING = np.exp(2j * np.pi * np.arange(200) / 200)


@pytest.fixture(scope="module")
def anatomy():
    """Its body ends at x = 40 mm."""
    body = np.broadcast_to(np.arange(100) < 90, SLICES.shape).copy()
    return Anatomy.of(Scan(np.zeros(SLICES.shape), SLICES), body, DEFAULT_TABLE, DOSE_GRID)


def gradient(gy_per_mm):
    return np.float32(50 + DOSE_GRID.positions(np.moveaxis(np.indices(DOSE_GRID.shape), 0, -1)) @ gy_per_mm)


@pytest.mark.parametrize("radius_mm", [6, 30])
@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 0, 1), (0.6, 0.48, 0.64)])
def test_a_sphere_in_a_gradient_has_the_analytic_histogram(anatomy, radius_mm, direction):
    def circle(z):
        return np.column_stack([RING.real, RING.imag]) * np.sqrt(radius_mm**2 - z**2)

    def dose_to(percent):  # A cap of height h radii holds h^2 (3 - h) / 4 of a sphere.
        return 50 + radius_mm * (1 - brentq(lambda h: h**2 * (3 - h) / 4 - percent / 100, 0, 2))

    sampled = SampledStructure.of(prism(circle, np.arange(0.5 - radius_mm, radius_mm)), anatomy)
    figures, curve = sampled.in_dose(gradient(direction), DOSE_GRID)
    assert sampled.volume_ml == pytest.approx(4 / 3 * np.pi * radius_mm**3 / 1000, rel=0.01)
    assert figures == pytest.approx({"mean": 50, "d95": dose_to(95), "d2": dose_to(2)}, rel=0.01)
    assert curve[10:-4] == pytest.approx(list(map(dose_to, VOLUME_PERCENT[10:-4])), abs=0.5)


def test_the_part_of_a_box_that_lies_in_the_air_has_no_dose(anatomy):
    sampled = SampledStructure.of(box((20, 48), (-11, 12), (-10, 10)), anatomy)
    assert sampled.volume_ml == pytest.approx(28 * 23 * 20 / 1000, rel=0.01)
    assert sampled.in_dose(gradient((1, 0, 0)), DOSE_GRID)[0] == pytest.approx(
        {"mean": 80, "d95": 71, "d2": 89.6}, abs=0.3
    )
