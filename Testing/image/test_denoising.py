import pytest
import torch

from cbct_correction.image.denoising import denoised

STEP = torch.where(torch.arange(64) < 32, -100.0, 200.0).expand(64, 64)
NOISE = 20 * torch.randn(64, 64, generator=torch.Generator().manual_seed(0))


def test_noise_falls_while_an_edge_stays_one_pixel_wide():
    result = denoised(STEP + NOISE, 1.0)
    assert (result - STEP).std() < 20 / 3
    assert (result[:, 32] - result[:, 31]).mean() == pytest.approx(300, abs=10)
    assert (result - STEP - NOISE).mean() == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(("hu", "pixel_mm"), [(STEP, 1.0), (STEP + NOISE, 4.0), (NOISE - 1000, 1.0), (NOISE[:1], 1.0)])
def test_a_slice_with_no_fine_noise_in_tissue_is_unchanged(hu, pixel_mm):
    assert torch.equal(denoised(hu, pixel_mm), hu)
