import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cbct_correction.image.coarse_grid import CoarseGrid


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.tuples(*[st.integers(2, 40)] * 3), st.tuples(*[st.floats(0.4, 9)] * 3))
def test_shrinking_keeps_the_mass_in_plane_and_the_level_along_z(shape, scan_mm):
    grid = CoarseGrid(shape, scan_mm, (6, 4, 4), (1, 16, 16))
    coarse = grid.shrink_along_z(grid.shrink_in_plane(torch.ones(shape)))
    assert coarse.shape[1] % 16 == coarse.shape[2] % 16 == 0
    area_mm2 = shape[1] * scan_mm[1] * shape[2] * scan_mm[2]
    assert (coarse.sum((1, 2)) * 16).numpy() == pytest.approx(area_mm2, rel=1e-3)


def test_a_ramp_comes_back_in_the_same_place():
    z, y, x = torch.meshgrid(torch.arange(30.0), torch.arange(50.0), torch.arange(41.0), indexing="ij")
    ramp, grid = z + 2 * y - x, CoarseGrid((30, 50, 41), (2, 1, 2), (6, 4, 4), (1, 16, 16))
    back = grid.enlarge(grid.shrink_along_z(grid.shrink_in_plane(ramp))[None], slice(4, 20))[0]
    torch.testing.assert_close(back[:, 8:-8, 5:-5], ramp[4:20, 8:-8, 5:-5], atol=1e-3, rtol=0)
