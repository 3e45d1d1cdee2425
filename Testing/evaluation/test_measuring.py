import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import cbct_correction
from cbct_correction import CBCTError, MeasureOptions, NotMeasurable, Roi, Tolerances, measure
from support.bodies import X, Y, Z, ball, body, image, rigid, shaded

CT = body()
INSIDE = CT > -1000


def test_the_default_mask_is_the_body_inside_the_field_of_view():
    narrow = image(np.where(np.hypot(X, Y) < 75, CT + 20, -1000).astype(np.float32))
    assert measure(narrow, image(CT))["mae"] == [20]
    whole = measure(narrow, image(CT), options=MeasureOptions(region="whole"))
    assert whole["mae"] == pytest.approx([np.abs(sitk.GetArrayFromImage(narrow) - CT).mean()])


def test_the_board_under_the_planning_ct_is_not_compared():
    on_a_board = np.where((Y > 88) & (Y < 101) & (abs(X) < 110), 100, CT).astype(np.float32)
    air_with_noise = np.where(INSIDE, CT, -980).astype(np.float32)
    assert measure(image(air_with_noise), image(on_a_board))["mae"][0] < 1


def test_whole_numbers_give_the_figures_of_floats():
    def figures(kind):
        scan, fixed = (image(hu.round().astype(kind)) for hu in (shaded(body(noise_hu=10)), body(noise_hu=10)))
        ct = image(CT.astype(kind), rigid(shift_mm=(0.7, 0, 0)))
        result = measure([scan, fixed], ct, auto_rois=True, depth_point=(1, 1, 1))
        return [value for row in result.rows for value in row.values if isinstance(value, float)]

    assert figures(np.int16) == pytest.approx(figures(np.float32), abs=0.01)


def test_a_mask_replaces_the_default():
    scan = image(CT + np.where(X > 0, 30, 10).astype(np.float32) * INSIDE)
    assert measure(scan, image(CT), mask=image(ball((50, 0, 0), 20).view(np.uint8)))["me"] == pytest.approx([30])
    with pytest.raises(CBCTError, match="mask is empty"):
        measure(scan, image(CT), mask=Roi.box("far", (0, 0, 900), 10))


def test_mismatched_gas_can_be_left_out():
    scan = image(body(gas_mm=(0, 25, 5)))
    assert measure(scan, image(CT))["mae"][0] > 5
    assert measure(scan, image(CT), options=MeasureOptions(gas="exclude"))["mae"] == [0]


@pytest.mark.parametrize("orientation", ["RAI", "PSL"])
def test_volumes_are_compared_by_position_where_both_exist(orientation):
    scan, ct = image(CT + 25 * INSIDE.astype(np.float32)), image(CT)
    result = measure(sitk.DICOMOrient(scan, orientation), sitk.DICOMOrient(ct[:, :, 4:], "SRA"))
    assert result["tissues", "fat", "mae"] == pytest.approx([25], abs=0.01)


def test_a_shorter_image_that_narrows_the_comparison_is_noted():
    assert measure([image(CT), image(CT)], image(CT)).notes == []
    (note,) = measure([image(CT), image(CT)[:, :, 6:18]], image(CT)).notes
    assert "of the mask is covered by every volume" in note


def test_padding_and_hu_plus_1000_are_read_as_air():
    padded = np.where(np.hypot(X, Y) < 135, CT, -3024).astype(np.float32)
    result = measure([image(padded), image(CT + 1000)], image(CT), options=MeasureOptions(region="whole"))
    assert result["mae"] == [0, 0]
    assert "HU + 1000" in result.notes[0]


def test_a_misaligned_pair_is_refused_unless_it_is_registered():
    scan, ct = image(shaded(CT)), image(CT, rigid((0, 0, 5), (25, 10, 0)))
    with pytest.raises(CBCTError, match="not aligned"):
        measure(scan, ct)
    assert measure(scan, ct, register=True)["me"] == pytest.approx(measure(scan, image(CT))["me"], abs=8)


def test_a_later_image_that_is_not_aligned_is_not_scored():
    result = measure([image(CT), image(np.roll(CT, 5, axis=1))], image(CT), rois=Roi.box("A", (0, 0, 0), 9))
    assert result["mae"] == result["rois", "A", "difference"] == [0, NotMeasurable("not aligned")]
    assert result.verdict(1) == "fail"


def test_roi_figures_are_those_computed_by_hand():
    stripes = np.where(np.round(Z / 3 + 0.5) % 2, 1, -1) * np.where(CT == 50, 3, 4)
    scan = np.where(INSIDE, CT + stripes + np.where(X > 60, 30, 0), CT).astype(np.float32)
    rois = [Roi.box(name, (x, 0, 0), 6) for name, x in (("Fat left", 99), ("Fat right", -99), ("Muscle", 0))]
    result = measure(image(scan), image(CT), rois=rois, cnr=[("Muscle", "Fat left"), ("fat", "muscle")])
    assert (result["rois", "Fat left", "mean"], result["rois", "Fat left", "difference"]) == ([-70], [30])
    assert result["rois", "Muscle", "sd"] == pytest.approx([3 * np.sqrt(8 / 7)])
    assert result["snu", "fat"] == pytest.approx([0.030])
    assert result["cnr", "Muscle against Fat left"] == pytest.approx([120 / 5 / np.sqrt(8 / 7)])
    assert result["cnr", "fat against muscle"] == pytest.approx([-135 / 5 / np.sqrt(8 / 7)])


@pytest.mark.parametrize(
    ("roi", "reason"),
    [
        (Roi.box("A", (0, 0, 0), 0), "the ROI is empty"),
        (Roi.box("A", (0, 0, 0), 1), "the ROI lies between voxel centres"),
        (Roi.box("A", (0, 0, 500), 10), "outside the volume"),
        (Roi.box("A", (120, 100, 0), 10), "outside the field of view"),
        (Roi.box("A", (0, 0, 0), 10), "zero variance"),
    ],
)
def test_an_roi_without_a_value_says_why(roi, reason):
    result = measure(image(CT), image(CT), rois=roi, cnr=[("A", "A")])
    assert result["rois", "A", "sd"] == result["cnr", "A against A"] == [NotMeasurable(reason)]
    found = json.loads(json.dumps(result.as_dict(), allow_nan=False))["images"][0]["rois"]["A"]
    assert (found["sd"], found["not_measurable"]["sd"]) == (None, reason)


def test_expected_values_give_a_verdict_with_no_reference():
    def verdict(centre_mm, expected_hu, **tolerances):
        rois = [replace(Roi.box("A", at, 9), expected_hu=expected_hu) for at in ((0, 0, 0), centre_mm)]
        return measure(image(CT), rois=rois, tolerances=Tolerances(**tolerances)).verdict(0)

    assert verdict((9, 0, 0), 90) == "pass"
    assert verdict((9, 0, 0), 91) == "fail"
    assert verdict((9, 0, 0), 60, max_roi_error_hu=5) == "fail"
    assert verdict((0, 0, 500), 50) == "incomplete"


def test_automatic_rois_lie_in_uniform_fat_and_muscle_and_avoid_todays_gas():
    result = measure(image(shaded(body(gas_mm=(0, 10, 0)))), image(CT), auto_rois=True).as_dict()
    assert [roi["mean"] for roi in result["reference"]["rois"].values()] == [-100] * 5 + [50] * 5
    assert max(roi["sd"] for roi in result["images"][0]["rois"].values()) < 15
    assert ["snu", "fat"] in result["images"][0]["failed"]


def test_rois_placed_on_the_image_itself_do_not_earn_it_a_pass():
    result = measure(image(CT), auto_rois=True)
    assert (result["snu", "fat"], result.verdict(0)) == ([0], "not verified")


def test_measuring_needs_only_what_a_stock_slicer_has():
    code = "import sys; from cbct_correction import measure; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=cbct_correction.__path__[0] + "/..", text=True)
    assert "SimpleITK" in loaded.split()
    assert not {"torch", "matplotlib", "jinja2", "safetensors", "tqdm", "skimage"} & set(loaded.split())
