import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from cbct_correction.image.filters import smoothed


@settings(max_examples=40, deadline=None, derandomize=True)
@given(shape=st.tuples(*[st.integers(1, 12)] * 3), sigma=st.tuples(*[st.sampled_from([0, 0.7, 2, 9])] * 3))
def test_smoothing_is_the_gaussian_mean_of_the_known_voxels(shape, sigma):
    rng = np.random.default_rng(0)
    known = rng.random(shape) < 0.7
    values = np.where(known, rng.random(shape), np.nan)
    total, weight = (
        ndimage.gaussian_filter(one, sigma, mode="constant", truncate=3) for one in (np.nan_to_num(values), 1.0 * known)
    )
    np.testing.assert_allclose(smoothed(values, known, np.array(sigma))[known], total[known] / weight[known], atol=1e-5)
