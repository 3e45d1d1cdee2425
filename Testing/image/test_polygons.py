import numpy as np
import pytest
from matplotlib.path import Path

from cbct_correction.image.polygons import filled, traced

PIXELS = np.argwhere(np.ones((14, 17)))[:, ::-1]


@pytest.mark.parametrize("seed", range(8))
def test_the_outlines_of_any_mask_enclose_each_of_its_pixels_and_no_other(seed):
    rng = np.random.default_rng(seed)
    plane = rng.random((14, 17)) < rng.uniform(0.3, 0.95)
    outlines = list(traced(plane))
    assert (filled(outlines, plane.shape) == plane).all()
    assert (sum(filled([outline], plane.shape).astype(int) for outline in outlines) == plane).all()


@pytest.mark.parametrize("seed", range(8))
def test_filling_agrees_with_matplotlib_also_for_a_polygon_that_leaves_the_plane(seed):
    corners = np.random.default_rng(seed).uniform(-5, 22, (9, 2))
    assert (filled([corners], (14, 17)).ravel() == Path(corners).contains_points(PIXELS)).all()
