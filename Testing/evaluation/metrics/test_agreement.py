import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from cbct_correction import NotMeasurable
from cbct_correction.evaluation.metrics.agreement import agreement
from support.oracle import scikit_agreement


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.tuples(*[st.integers(12, 36)] * 3), st.sampled_from([3, 300]), st.booleans())
def test_every_metric_of_every_tissue_is_scikit_images(seed, shape, noise_hu, whole):
    rng = np.random.default_rng(seed)
    reference = (ndimage.gaussian_filter(rng.normal(size=shape), 1) * 9000).astype(np.float32)
    image = (0.9 * reference + rng.normal(20, noise_hu, shape)).astype(np.float32)
    mask = (rng.random(shape) < 0.8) | whole
    mask[:, :5] = whole
    ours = agreement(image, reference, mask)
    for tissue, expected in scikit_agreement(image.astype(float), reference.astype(float), mask).items():
        assert ours[tissue] == pytest.approx(expected, rel=1e-4, abs=1e-5), tissue


def test_hand_computed_values():
    reference = np.array([[[0, 100, 3000, 4000]]], np.float32)
    found = agreement(reference + np.float32([10, -20, 30, 40]), reference, np.ones((1, 1, 4), bool))
    assert [found["all"][key] for key in ("me", "mae", "median_ae", "iqr_ae")] == [15, 25, 25, 15]
    assert found["all"]["psnr"] == pytest.approx(10 * np.log10(4024**2 / (500 / 4)))
    assert (found["soft tissue"]["me"], found["bone"]["me"]) == (-5, 35)


def test_what_has_no_value_says_why():
    flat = np.full((3, 9, 9), 41.3, np.float32)
    found = agreement(flat, flat, flat > 0)
    assert found["all"]["mae"] == 0
    assert found["all"]["psnr"] == NotMeasurable("identical to the reference")
    assert found["all"]["ncc"] == NotMeasurable("zero variance")
    assert "border" in found["all"]["ssim"].reason
    assert found["bone"]["mae"] == NotMeasurable("no such voxels")
