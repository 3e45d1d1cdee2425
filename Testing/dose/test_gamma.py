import numpy as np
import pytest

from cbct_correction.dose.gamma import pass_rate

pytest.importorskip("pymedphys")
SPACING_MM = np.array([3.0, 2.0, 1.0])
EVERYWHERE = np.ones((5, 5, 30), bool)


def ramp(shift_mm=0):
    """Rises by 2% of its highest dose in each millimetre."""
    return np.broadcast_to(21 + np.arange(30.0) + shift_mm, EVERYWHERE.shape).astype(np.float32)


# On this slope a shift has a gamma of shift / sqrt(2^2 + 1^2).
@pytest.mark.parametrize(("shift_mm", "expected"), [(0, 100), (2.15, 100), (2.3, 0)])
def test_a_shifted_ramp_passes_up_to_the_analytic_limit(shift_mm, expected):
    tissue = EVERYWHERE & (np.arange(30) > 3)
    assert pass_rate(ramp(), ramp(shift_mm), tissue, SPACING_MM, 2, 2) == expected


def test_low_doses_and_what_is_not_tissue_are_left_out():
    planned, tissue = np.full(EVERYWHERE.shape, 60, np.float32), EVERYWHERE.copy()
    planned[..., 20:], tissue[..., :10] = 5, False
    today = planned * np.float32(1.03)
    today[..., 20:], today[:2] = 100, planned[:2]
    assert pass_rate(planned[..., :19], today[..., :19], tissue[..., :19], SPACING_MM, 2, 1) == pytest.approx(40)
    assert pass_rate(planned, np.where(planned > 5, planned, 0), tissue, SPACING_MM, 2, 2) == 100
