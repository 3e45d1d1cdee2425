import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from monai.inferers import sliding_window_inference

from cbct_correction.models.inference.tiler import patch_weights, predict_tiled


def network(patches):
    """Two channels that depend on where the patch was cut, so that any difference in tiling shows."""
    return torch.cat([patches - patches.mean((2, 3, 4), keepdim=True), patches.cumsum(4)], 1)


def random_volume(*shape):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(0))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    patch=st.tuples(*[st.integers(3, 8)] * 3),
    extra=st.tuples(*[st.integers(0, 9)] * 3),
    overlap=st.sampled_from([0, 0.25, 0.5, 0.75]),
    blend=st.sampled_from(["uniform", "tapered"]),
)
def test_it_agrees_with_monais_sliding_window(patch, extra, overlap, blend):
    volume = random_volume(*(size + more for size, more in zip(patch, extra, strict=True)))
    weights = patch_weights(patch, blend) if blend == "tapered" else None
    expected = sliding_window_inference(volume[None, None], patch, 64, network, overlap, roi_weight_map=weights)[0]
    torch.testing.assert_close(predict_tiled(network, volume, patch, overlap, blend), expected, atol=1e-4, rtol=1e-4)


def test_a_volume_smaller_than_a_patch_is_padded_with_its_last_slice():
    volume = random_volume(2, 6, 5)
    result = predict_tiled(lambda patches: patches.flip(2), volume, (8, 6, 8), 0.5, "tapered")
    torch.testing.assert_close(result[0], volume[[1, 1]])


def test_empty_patches_are_skipped_without_changing_the_rest():
    volume, seen = torch.zeros(4, 32, 32), []
    volume[:, 2:7, 2:7] = random_volume(4, 5, 5) + 1
    result = predict_tiled(lambda patches: seen.extend(patches) or network(patches), volume, (4, 8, 8), 0.5, "uniform")
    assert len(seen) == 4
    expected = sliding_window_inference(volume[None, None], (4, 8, 8), 64, network, 0.5)[0]
    torch.testing.assert_close(result[:, volume > 0], expected[:, volume > 0])
    assert not result[:, :, 12:].any()


def test_tapered_blending_leaves_no_seam_where_patches_disagree():
    ramp = torch.arange(1.0, 97).expand(1, 1, 96)

    def largest_step(blend):
        flat = predict_tiled(lambda p: p.mean(4, keepdim=True).expand_as(p), ramp, (1, 1, 32), 0.5, blend)
        return flat.diff().abs().max()

    assert largest_step("tapered") < 1.6 < 8 <= largest_step("uniform")


def test_batches_shrink_until_they_fit_in_gpu_memory():
    def holding(limit):
        def limited(patches):
            if len(patches) > limit:
                raise torch.cuda.OutOfMemoryError
            return network(patches)

        return predict_tiled(limited, random_volume(8, 16, 16), (4, 8, 8), 0.5, "tapered")

    torch.testing.assert_close(holding(3), holding(1000))
    with pytest.raises(torch.cuda.OutOfMemoryError):
        holding(0)
