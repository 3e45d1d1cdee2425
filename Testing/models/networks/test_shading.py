import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cbct_correction.models.networks.shading import ShadingNet


def test_an_untrained_network_changes_nothing():
    scan, network = torch.rand(1, 1, 3, 16, 32) * 2, ShadingNet((8, 8))
    torch.testing.assert_close(network.render(scan, network(scan)), scan)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(-2, 2), st.floats(-10, 10))
def test_whatever_the_fields_air_stays_air_and_denser_stays_denser(log_gain, low):
    density = torch.linspace(0, 4, 401).view(1, 1, 1, 1, -1)
    result = ShadingNet.render(density, torch.tensor([log_gain, low]).view(1, 2, 1, 1, 1)).flatten()
    assert result[0] == 0
    assert (result.diff() >= -1e-6).all()


def test_the_second_field_moves_lung_and_not_soft_tissue():
    density = torch.tensor([0.25, 0.9, 1.8]).view(1, 1, 1, 1, -1)
    fields = torch.tensor([0, torch.tensor(-0.4).atanh() / 2]).view(1, 2, 1, 1, 1)
    torch.testing.assert_close(ShadingNet.render(density, fields).flatten(), torch.tensor([0.15, 0.9, 1.8]))
