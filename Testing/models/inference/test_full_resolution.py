import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cbct_correction.image.coarse_grid import CoarseGrid
from cbct_correction.image.units import to_density, to_hu
from cbct_correction.models.inference.full_resolution import apply_fields, shrink
from cbct_correction.models.networks.shading import ShadingNet


@settings(max_examples=12, deadline=None, derandomize=True)
@given(shape=st.tuples(st.integers(2, 70), st.integers(2, 90), st.integers(2, 300)), scan_mm=st.floats(0.5, 7))
def test_blocks_give_what_the_whole_volume_would(shape, scan_mm):
    torch.manual_seed(0)
    hu, grid = torch.randint(-1000, 1200, shape).short(), CoarseGrid(shape, [scan_mm] * 3, (6, 4, 4), (1, 16, 16))
    density, fields = to_density(hu.float()), 0.02 * torch.randn(2, *grid.shape)
    whole = grid.shrink_along_z(grid.shrink_in_plane(density.clamp(max=2)))
    torch.testing.assert_close(shrink(hu, grid, (-1000, 1000)), whole)

    factors = grid.enlarge(ShadingNet.factors(fields[None])[0], slice(None))
    expected = to_hu(ShadingNet.render_factors(density[None, None], factors[None]))[0, 0]
    apply_fields(hu, fields, grid, ShadingNet((4, 4)))
    assert (hu - expected).abs().max() <= 0.51
