import itertools
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import cbct_correction
from cbct_correction import CBCTError, CBCTWarning, CorrectionOptions, load_model
from cbct_correction.correction.pipeline import run_correction
from cbct_correction.models.catalog import DESTREAK_WEIGHTS, bundled_models
from support.scans import like, small_pair, voxels

MODEL = load_model()
CBCT, CT = small_pair()
BODY = voxels(CT) > -500


def run(image, model=MODEL, **options):
    return run_correction(image, model, CorrectionOptions(**options))


def corrected(image, model=MODEL):
    return voxels(run(image, model).image)


def with_gain(gain):
    """A model that multiplies every density by `gain`."""
    model = load_model()
    with torch.no_grad():
        model.network.head.weight.zero_()
        model.network.head.bias.copy_(torch.tensor([2 * np.log(gain)] * 4 + [0.0] * 4))  # half in each pass
    return model


EXPECTED = corrected(CBCT)


def test_the_python_call_returns_int16_on_the_same_grid_and_leaves_its_input_alone():
    image = sitk.Cast(CBCT, sitk.sitkFloat32)
    image.SetOrigin((12.3, -45.6, 789.1))
    image.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.02, -0.03, 0.05).GetMatrix())
    result = cbct_correction.correct(image)
    assert result.GetPixelID() == sitk.sitkInt16
    for aspect in ("GetSize", "GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(result, aspect)() == getattr(image, aspect)()
    assert np.array_equal(voxels(result), EXPECTED)
    assert np.array_equal(voxels(image), voxels(CBCT))
    assert MODEL.sha256 in result.GetMetaData("cbct_correction_model_sha256")


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.sampled_from(list(itertools.permutations(range(3)))), st.tuples(*[st.booleans()] * 3))
def test_axis_order_and_handedness_do_not_matter(order, flips):
    stored = sitk.Flip(sitk.PermuteAxes(CBCT, order), flips)
    result = sitk.Resample(run(stored).image, CBCT, interpolator=sitk.sitkNearestNeighbor)
    assert np.abs(voxels(result) - EXPECTED).max() <= 1


@pytest.mark.parametrize(
    ("dtype", "padding"),
    [("int16", -3024), ("int16", -32768), ("int32", -1024), ("int64", -2000), ("float32", np.nan), ("float64", -1e300)],
)
def test_pixel_type_and_padding_value_do_not_matter(dtype, padding):
    hu = voxels(CBCT).astype(dtype)
    hu[hu == -1000] = padding
    assert np.array_equal(corrected(like(CBCT, hu)), EXPECTED)


def test_a_scan_with_air_at_zero_is_read_as_hu_plus_1000_and_says_so():
    result = run(like(CBCT, (voxels(CBCT) + 1000).astype(np.uint16)))
    assert np.array_equal(voxels(result.image), EXPECTED)
    assert any("HU + 1000" in note for note in result.record.notes)


@pytest.mark.parametrize("blank", [-1000, -3024, 0, 32767])
def test_blank_slices_and_margins_become_air_and_change_nothing_else(blank):
    result = corrected(sitk.ConstantPad(CBCT, (7, 2, 5), (1, 30, 2), blank))
    assert np.array_equal(result[5:-2, 2:-30, 7:-1], EXPECTED)
    result[5:-2, 2:-30, 7:-1] = -1000
    assert (result == -1000).all()


def test_unequal_pixel_spacing_gives_the_same_correction():
    finer = sitk.Expand(CBCT, (2, 1, 3), sitk.sitkNearestNeighbor)
    assert np.abs(corrected(finer)[1::3, :, ::2] - EXPECTED)[BODY].mean() < 4


@pytest.mark.parametrize("count", [2, 5])
def test_a_short_stack_is_corrected(count):
    part = slice(8, 8 + count)
    before, after = (
        np.abs(hu - voxels(CT)[part])[BODY[part]].mean() for hu in (voxels(CBCT)[part], corrected(CBCT[:, :, part]))
    )
    assert after < before / 2


def test_a_body_cut_by_the_field_is_reported_and_the_outside_stays_air():
    narrow, _ = small_pair(diameter_mm=250)
    with pytest.warns(CBCTWarning, match="cuts the body"):
        result = cbct_correction.correct(narrow, MODEL)
    assert result.GetMetaData("cbct_correction_truncated") == "true"
    assert (voxels(result)[voxels(narrow) == -1000] == -1000).all()
    assert not run(CBCT).record.truncated


@pytest.mark.parametrize("model", [*bundled_models(), 0.4, 2.0])
def test_metal_keeps_its_value_with_every_model(model):
    hu = voxels(CBCT)
    hu[6:14, 60:72, 30:42] = 3071
    for column, value in zip(range(50, 90, 8), (2000, 2400, 3500, 8000, 30000), strict=True):
        hu[10, 50, column] = value
    result = corrected(like(CBCT, hu), load_model(model) if isinstance(model, str) else with_gain(model))
    assert result[hu >= 2000] == pytest.approx(hu[hu >= 2000], rel=0.151)
    assert np.array_equal(result[hu >= 2500], hu[hu >= 2500])


def test_a_gain_reaches_every_voxel_unblurred():
    assert corrected(CBCT, with_gain(1.2)) == pytest.approx(1.2 * (voxels(CBCT) + 1000) - 1000, abs=0.6)


def test_a_correction_within_the_models_uncertainty_is_not_applied():
    trusting = with_gain(1.008)
    slight = replace(trusting, card=replace(trusting.card, leave_alone_hu=(15, 30)))  # as in models of version 0.2.0
    result = run(CBCT, slight)
    assert np.array_equal(voxels(result.image), voxels(CBCT))
    assert any("left as they were" in note for note in result.record.notes)
    assert (corrected(CBCT, trusting) > voxels(CBCT))[BODY].mean() > 0.99


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (lambda hu: (hu + 1000) / 50_000, "not Hounsfield units"),
        (lambda hu: ((hu + 1000) / 10).clip(0, 255).astype(np.uint8), "not Hounsfield units"),
        (lambda hu: hu + 960, "not Hounsfield units"),
        (lambda hu: np.where(hu > -1000, 0.8 * (hu + 1000), -3024), "negative padding"),
        (lambda hu: (hu + 1000) * 20, "not Hounsfield units"),
        (lambda hu: np.where(hu > -500, -900, -3024), "empty"),
        (lambda hu: hu * 0, "empty"),
    ],
)
def test_values_that_cannot_be_a_ct_are_refused(values, cause):
    with pytest.raises(CBCTError, match=cause):
        run(like(CBCT, values(voxels(CBCT))))


def test_the_second_stage_is_refused_as_the_first():
    with pytest.raises(CBCTError, match="--destreak"):
        run(CBCT, load_model(DESTREAK_WEIGHTS))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_asking_for_a_missing_gpu_uses_the_cpu_and_says_so():
    result = run(CBCT, device="cuda")
    assert result.record.device == "cpu"
    assert any("GPU could not be used" in note for note in result.record.notes)
    assert np.array_equal(voxels(result.image), EXPECTED)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_the_gpu_agrees_with_the_cpu():
    on_gpu, on_cpu = run(CBCT, device="cuda"), run(CBCT, device="cpu")
    assert on_gpu.record.device == "cuda"
    assert np.abs(voxels(on_gpu.image) - voxels(on_cpu.image)).max() <= 3
