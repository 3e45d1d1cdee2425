"""A scene that 0.2.0 saved: a generated phantom, corrected plainly and with extension, and measured with one ROI."""

from pathlib import Path

import pytest
import SimpleITK as sitk

from CBCTCorrectionLib.scene.borrowed import borrowedMask, borrowedOf
from CBCTCorrectionLib.scene.choices import CorrectionChoices
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measurer import Measurer
from CBCTCorrectionLib.scene.overlays import sourcesOf
from CBCTCorrectionLib.scene.results import inputOf, recordOf, storeRecord
from CBCTCorrectionLib.scene.settings import CorrectionSettings
from CBCTCorrectionLib.scene.stored_summary import storedSummary


@pytest.fixture
def parameters(scene):
    assert scene.ReadFromMRB(str(Path(__file__).parents[1] / "released" / "scene.mrb"))
    return scene.GetSingletonNode("CBCTCorrection", "vtkMRMLScriptedModuleNode")


def test_its_choices_and_records_are_kept(scene, parameters):
    CorrectionChoices(settings := CorrectionSettings(parameters)).update(settings)
    extended, plain = settings.resultVolume, scene.GetFirstNodeByName("CBCT corrected")
    assert (settings.planningCt.GetName(), settings.guided, settings.extend) == ("CT", True, True)
    assert inputOf(extended) is inputOf(plain) is settings.inputVolume
    record = recordOf(extended)
    assert (record.scan_checksum, record.checksum, record.guide) == ("39632e09", "fd3c0e2b", "504a2c40")
    assert (record.model, record.extension, record.truncated) == ("shading", "10_0_3_242bc9af", False)
    assert recordOf(plain).notes[0].startswith("The field of view cuts the body.")
    assert sitk.GetArrayFromImage(borrowedMask(extended)).any()
    assert sourcesOf(borrowedOf(extended)) == [extended]
    for volume in (plain, extended):
        storeRecord(again := scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"), recordOf(volume))
        assert all(again.GetAttribute(name) == volume.GetAttribute(name) for name in volume.GetAttributeNames())


def test_its_table_is_shown_and_can_be_measured_again(parameters):
    settings = MeasureSettings(parameters)
    summary = storedSummary(settings["Table"])
    assert [one["verdict"] for one in summary["verdicts"]] == ["fail", "not verified"]
    assert summary["headline"][0]["cells"][1] == {"text": "24.7", "verdict": "pass", "why": ""}
    assert [line["label"] for line in summary["rois"]] == ["Fat 1"]
    assert sum(map(len, summary["sections"].values())) == 37
    measurer = Measurer(lambda: settings)
    assert measurer.measure()["rois", "Fat 1", "mean"] == pytest.approx([-360.5, -90.4], abs=0.1)
    assert measurer.rois[0].expected_hu == -100
