import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from cbct_correction import CBCTError, CorrectionOptions
from cbct_correction.correction.pipeline import run_correction
from cbct_correction.models.inference.tiler import predict_tiled
from cbct_correction.models.model import Model
from cbct_correction.models.networks.res_cycle_gan import Generator
from cbct_correction.models.networks.unet import UNet
from cbct_correction.models.redrawing import Redrawing
from cbct_correction.training.run.plan import make_plan
from support.pairs import GAS, image, pair, tiny
from support.scans import voxels


def test_the_unet_has_the_papers_blocks():
    network = UNet()
    blocks = [*network.contract, *network.expand[::-1]]
    assert [block[0].out_channels for block in blocks] == [16, 32, 64, 128, 128, 64, 32, 16]
    kinds = [nn.Conv2d, nn.ReLU, nn.BatchNorm2d]
    for block in blocks:
        assert all(isinstance(*both) for both in zip(block, [*kinds, nn.Dropout, *kinds], strict=True))
    assert blocks[0][3].p == 0.1
    assert UNet(2, 5).draw(torch.ones(1, 1, 2, 32, 16)).shape == (1, 1, 2, 32, 16)


def test_the_generator_has_nine_blocks_and_starts_by_changing_nothing():
    network, density = Generator(2), 3 * torch.rand(1, 1, 5, 16, 12)
    assert len(network.blocks) == 9
    torch.testing.assert_close(network.draw(density), density)


def test_harmss_patches_overlap_by_78_78_and_2():
    starts, harms = [], Generator.published_tilings["harms"]
    volume = torch.arange(1.0, 1 + 8 * 114 * 114).view(8, 114, 114)
    predict_tiled(lambda p: starts.extend(p[:, 0, 0, 0, 0]) or p, volume, harms.patch_size, harms.overlap, "uniform")
    assert starts == [volume[z, y, x] for z in (0, 3) for y in (0, 18) for x in (0, 18)]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(density=st.floats(0, 3), seen=st.floats(0, 3), drawn=st.floats(-1, 4))
def test_whatever_is_drawn_air_stays_air_and_tissue_takes_the_drawing(density, seen, drawn):
    def rendered(density, seen):
        fields = torch.tensor([drawn - seen, seen]).view(1, 2, 1, 1, 1)
        return float(Redrawing.render(torch.full((1, 1, 1, 1, 1), density), fields))

    assert rendered(0.0, seen) == 0
    assert 0 <= rendered(min(density, 0.2), seen) <= 0.401
    assert seen < 0.7 or rendered(seen, seen) == pytest.approx(max(drawn, 0), abs=1e-5)


@pytest.mark.parametrize(("name", "network"), [("unet", UNet(2)), ("res-cycle-gan", Generator(2))])
def test_a_network_that_draws_bone_everywhere_spares_padding_gas_and_metal(name, network):
    nn.init.constant_(network.head.bias, 1.0)
    model = Model(make_plan(tiny(name, spacing_mm=11)).card, network.eval(), "")
    hu, _ = pair(0, gas=True)
    outside = hu == -1000
    hu[outside], hu[3], hu[1, 16, 20] = -3024, -3024, 7000
    result = voxels(run_correction(image(hu), model, CorrectionOptions()).image)
    assert (result[outside] == -1000).all() and (result[3] == -1000).all()
    assert result[GAS].max() < -750
    assert result[1, 16, 20] == 7000
    assert np.median(result[hu > -500]) > 300
    if name == "unet":
        with pytest.raises(CBCTError, match="for res-cycle-gan"):
            run_correction(image(hu), model, CorrectionOptions(tiling="harms"))
    else:
        published = voxels(run_correction(image(hu), model, CorrectionOptions(tiling="harms")).image)
        np.testing.assert_allclose(published, result, atol=1)
