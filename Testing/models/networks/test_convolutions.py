import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from cbct_correction.models.networks.convolutions import Conv, TransposedConv

LAYERS = [
    (Conv, nn.Conv3d, 3, 1),
    (Conv, nn.Conv3d, (3, 4, 4), (1, 2, 2)),
    (TransposedConv, nn.ConvTranspose3d, (3, 4, 4), (1, 2, 2)),
]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(kind=st.sampled_from(LAYERS), depth=st.sampled_from([5, 1, 4]), batch=st.integers(1, 3), tuned=st.booleans())
def test_values_and_gradients_are_those_of_torchs_own_layer(kind, depth, batch, tuned):
    torch.manual_seed(depth)
    ours, torchs, kernel, stride = kind
    layer, x = ours(24, 28, kernel, stride, 1), torch.randn(batch, 24, depth, 6, 8, requires_grad=True)
    layer.to(memory_format=torch.channels_last_3d if tuned else torch.contiguous_format)
    found, expected = (
        [result, *torch.autograd.grad(result.square().mean(), [x, *layer.parameters()])]
        for result in (layer(x), torchs.forward(layer, x))
    )
    for one, other in zip(found, expected, strict=True):
        assert (one - other).abs().max() < 1e-4 * other.abs().max()


def test_16_bits_lose_no_more_than_in_torchs_own_layer():
    layer, x = Conv(24, 24, 3, padding=1), torch.randn(2, 24, 5, 6, 8)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(layer(x), nn.Conv3d.forward(layer, x))
