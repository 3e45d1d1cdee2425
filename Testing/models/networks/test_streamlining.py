import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from cbct_correction.models.networks.res_cycle_gan import Generator
from cbct_correction.models.networks.streamlining import streamlined
from cbct_correction.models.networks.unet import UNet

NETWORKS = [lambda: UNet(4, 2), lambda: Generator(4), lambda: Generator(4, quick=True)]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    make=st.sampled_from(NETWORKS), depth=st.sampled_from([1, 4, 5]), batch=st.integers(1, 3), seed=st.integers(0, 99)
)
@torch.no_grad()
def test_a_streamlined_network_gives_the_same_values_and_leaves_the_original(make, depth, batch, seed):
    torch.manual_seed(seed)
    network, density = make().eval().channels_last(), 2 * torch.rand(batch, 1, depth, 12, 16)
    for name, tensor in network.state_dict().items():
        if name.endswith("running_var"):
            tensor.uniform_(0.5, 2)
        elif tensor.is_floating_point():  # Batch norms get gains of both signs.
            tensor.normal_(0, 0.7 if tensor.ndim == 1 else tensor[0].numel() ** -0.5 / 2)
    expected = network(density)
    assert expected[:, 0].std() > 0.005
    torch.testing.assert_close(streamlined(network)(density), expected, rtol=0, atol=1e-4)
    assert torch.equal(network(density), expected)
