import numpy as np
import pytest
from matplotlib.path import Path

from cbct_correction.io.dicom.mask_structure import outlines


@pytest.mark.parametrize("seed", range(12))
def test_the_outlines_of_any_mask_enclose_each_of_its_pixels_once_and_no_other(seed):
    rng = np.random.default_rng(seed)
    plane = rng.random((14, 17)) < rng.uniform(0.3, 0.95)
    pixels = np.argwhere(np.ones_like(plane))
    times = sum(Path(outline).contains_points(pixels).astype(int) for outline in outlines(plane))
    assert (times == plane.ravel()).all()
