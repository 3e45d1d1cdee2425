import json

import pytest
import slicer

from cbct_correction import CBCTError
from cbct_correction.options.dose import ActionLevels
from CBCTCorrectionLib.course_wording import checkLines, describeCourse, describeFraction, structureLines
from CBCTCorrectionLib.scene.course import CourseFolder, removeFraction, storeHistograms, storeTrend
from CBCTCorrectionLib.wording import Tone

PLANNED = {"mean": 50.0, "d95": 48.0, "d2": 51.0}


def day(date, mean_gy):
    target = {"kind": "target", "colour": "#ff0000", "planned": PLANNED, "today": PLANNED | {"mean": mean_gy}}
    return {
        "date": date,
        "folder": date,
        "placed_by": "registration",
        "structures": {"PTV": target | {"cautions": ["in lung"]}},
        "gamma": None,
        "body_change_percent": -1.0,
        "depths_mm": {"Arc": {"planned": 100.0, "today": 94.0, "change": 50 - mean_gy}},
        "borrowed_percent": 12.0,
        "notes": [],
    }


@pytest.fixture
def read(tmp_path):
    def read(failed=(), **levels):
        plan = {"target_gy": 50, "refused": None, "notes": []}
        course = {"plan": plan, "fractions": [day("2024-03-04", 50.5), day("2024-03-11", 56.0)], "failed": failed}
        (tmp_path / "course.json").write_text(json.dumps(course))
        return CourseFolder.read(tmp_path, ActionLevels(**levels))

    return read


def test_only_what_crossed_a_level_is_marked(read):
    course = read().course
    assert describeCourse(course)[1] is Tone.ERROR
    for index, verdict in enumerate((None, "fail")):
        assert [cell["verdict"] for cell in structureLines(course, index)[0]["cells"]] == [verdict, None, None]
        assert [line["cells"][0]["verdict"] for line in checkLines(course, index)] == [None, None, verdict]
    assert structureLines(course, 1)[0]["cells"][0]["text"] == "50.0 → 56.0"
    assert "12% of the irradiated tissue" in describeFraction(course, 1)
    assert "PTV: in lung." in describeFraction(course, 1)


def test_a_course_is_green_only_if_no_scan_was_left_out(read):
    lenient = {"target_mean_percent": 20, "depth_mm": 20}
    assert describeCourse(read(**lenient).course)[1] is Tone.SUCCESS
    text, tone = describeCourse(read([{"date": None, "error": "It is cut short."}], **lenient).course)
    assert (text.splitlines()[-1], tone) == ("Left out a scan: It is cut short.", Tone.WARNING)


def test_each_chart_replaces_the_last(scene, parameters, read, tmp_path):
    results = read()
    (tmp_path / "2024-03-11").mkdir()
    histograms = {"volume_percent": [100, 0], "structures": {"PTV": {"planned": [47, 52], "today": [53, 58]}}}
    (tmp_path / "2024-03-11" / "dvh.json").write_text(json.dumps(histograms))
    today = storeHistograms(parameters, results, 1).GetNthPlotSeriesNode(1)
    assert list(slicer.util.arrayFromTableColumn(today.GetTableNode(), today.GetXColumnName())) == [53, 58]
    trend = storeTrend(parameters, results, results.course["trends"][0]).GetNthPlotSeriesNode(0)
    assert list(slicer.util.arrayFromTableColumn(trend.GetTableNode(), trend.GetYColumnName())) == [1, 12]
    assert scene.GetNumberOfNodesByClass("vtkMRMLPlotSeriesNode") == 3
    removeFraction(parameters)
    assert scene.GetNumberOfNodesByClass("vtkMRMLTableNode") == 0


def test_a_folder_without_results_is_new_and_a_damaged_one_is_named(tmp_path):
    assert CourseFolder.read(tmp_path, ActionLevels()) is None
    (tmp_path / "course.json").write_text("[1]")
    with pytest.raises(CBCTError, match=r"course\.json"):
        CourseFolder.read(tmp_path, ActionLevels())
