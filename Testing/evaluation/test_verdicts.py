import json
from dataclasses import replace

import numpy as np
import pytest

from cbct_correction import Roi, measure
from cbct_correction.evaluation.summary import summarise
from support.bodies import X, body, image, rigid, shaded

CT = body(noise_hu=5)
FATS = [Roi.box(f"Fat {side}", (x, 0, 0), 9) for side, x in (("left", 99), ("right", -99))]


@pytest.mark.parametrize("rois", [[], [replace(Roi.box("Air", (-40, 20, 0), 6), expected_hu=-1000)]])
def test_hu_that_nothing_checked_are_not_verified(rois):
    result = measure([image(CT), image((CT + 1000) * 1.3 - 1000)], rois=rois)
    assert result.verdict(0) == result.verdict(1) == "not verified"
    assert "accuracy of the HU was not checked" in result.reasons(1)[0]


def test_a_cut_body_does_not_pass_however_well_it_agrees():
    cut = image(CT)[14:]
    result = measure([cut, cut], image(CT))
    assert (result["mae"], result.verdict(0), result.verdict(1)) == ([0, 0], "incomplete", "incomplete")
    assert "cuts the body" in result.reasons(1)[0]


def test_a_loose_alignment_is_stated_with_its_distance():
    (note,) = summarise(measure(image(shaded(CT)), image(CT, rigid(shift_mm=(0, 4.3, 0)))))["notes"][:1]
    assert "loose" in note
    assert "about 4 mm" in note


def test_the_tolerance_on_snu_is_added_to_the_references_own():
    def failed(step_hu, *truth, rois=FATS):
        return measure(with_step(step_hu), *truth, rois=rois).as_dict()["images"][0]["failed"]

    def with_step(hu):
        return image(CT + np.float32(hu) * (X > 0) * (CT > -1000))

    assert ["snu", "fat"] not in failed(110, with_step(70))
    assert ["snu", "fat"] in failed(130, with_step(70))
    assert failed(70, rois=[replace(roi, expected_hu=hu) for roi, hu in zip(FATS, (-30, -100), strict=True)]) == []


def test_the_summary_is_plain_data_that_leads_with_verdicts_and_has_a_line_for_each_roi():
    rois = [*FATS, Roi.box("Muscle", (0, 0, 0), 9), Roi.box("Far", (0, 0, 500), 9)]
    summary = summarise(measure({"Before": image(shaded(CT)), "After": image(CT)}, image(CT), rois=rois))
    assert json.loads(json.dumps(summary)) == summary
    before, after = summary["verdicts"]
    assert after == {"name": "After", "verdict": "pass", "checks": "10 of 10 checks met", "reasons": []}
    assert before["verdict"] == "fail"
    mae, *others = summary["headline"]
    assert before["reasons"][1] == f"MAE is {mae['cells'][0]['text']} HU, and should be at most 80 HU."
    assert [line["label"] for line in others] == ["SNU of fat", "CNR of muscle against fat"]
    assert [line["label"] for line in summary["rois"]] == [roi.name for roi in rois]
    assert [cell["verdict"] for cell in summary["rois"][2]["cells"]] == ["fail", "pass", None]
    assert summary["rois"][3]["cells"][0] == {"text": "not measurable", "verdict": None, "why": "outside the volume"}
