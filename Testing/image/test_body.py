import numpy as np
import pytest

from cbct_correction.image.body import body_of
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan


@pytest.mark.parametrize(("gap_mm", "thick_mm"), [(8, 12), (0, 12), (0, 40)])
@pytest.mark.parametrize("prone", [False, True])
def test_a_board_under_the_back_is_not_body_and_a_nose_is(gap_mm, thick_mm, prone):
    y, x = np.mgrid[-140:140:2, -200:200:2] * (-1 if prone else 1)
    body = ((y / 80) ** 2 + (x / 140) ** 2 < 1) & (y < 70) | (abs(x) < 6) & (y > -92) & (y < 0)
    board = (abs(x) < 170) & (y >= 70 + gap_mm) & (y < 70 + gap_mm + thick_mm)
    hu = np.tile(np.select([body, board], [0, 100], -1000), (8, 1, 1))
    found = body_of(Scan(hu, VoxelGrid(hu.shape, np.diag([2.0, 2, 2, 1]))))[4]
    assert not found[board].any() and found[(abs(x) < 6) & (y == -88)].all()
    assert (found != body).sum() < 0.002 * body.sum()
