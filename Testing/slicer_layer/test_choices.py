import pytest
import slicer

from cbct_correction import Record
from CBCTCorrectionLib.scene.choices import CorrectionChoices, MeasureChoices
from CBCTCorrectionLib.scene.hierarchy import placeInNewStudy
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.results import addCorrectedVolume
from CBCTCorrectionLib.scene.settings import CorrectionSettings


@pytest.fixture
def settings(parameters):
    return CorrectionSettings(parameters)


@pytest.fixture
def add(scene, settings):
    """Adds empty volumes one at a time, as a panel would see them. With no names, it only updates the choices."""
    choices = CorrectionChoices(settings)

    def add(*names, patient=""):
        volumes = [scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name) for name in names]
        if patient:
            placeInNewStudy(volumes, patient, "Study")
        choices.update(settings)
        return volumes

    return add


@pytest.mark.parametrize("names", [("planCT", "cbct_2024-03-01"), ("cbct_2024-03-01", "planCT"), ("planCT", "image")])
def test_each_is_preselected_as_what_it_is_in_any_order(settings, add, names):
    for name in (*names, "dose", "ct_mask"):
        add(name)
    assert {settings.inputVolume.GetName(), "planCT"} == set(names)
    assert (settings.planningCt.GetName(), settings.guided) == ("planCT", False)


@pytest.mark.parametrize("names", [("planning CT",), ("one", "two")])
def test_what_may_be_the_planning_ct_is_not_preselected_as_the_scan(settings, add, names):
    add(*names)
    assert settings.inputVolume is None


def test_a_guess_is_taken_back_once_the_volume_turns_out_to_be_a_ct(settings, add):
    (volume,) = add("Unnamed series")
    assert settings.inputVolume is volume
    volume.SetName("CT")
    add()
    assert settings.inputVolume is None


def test_another_fraction_keeps_the_guide_and_another_patient_gets_their_own_ct(settings, add):
    scan, ct, _second = add("CBCT 1", "CT", "CBCT 2", patient="A")
    settings.guided = settings.extend = True
    settings.inputVolume = scan
    add()
    assert (settings.planningCt, settings.guided, settings.extend) == (ct, True, True)
    other = add("CBCT", "CT", patient="B")
    assert [settings.inputVolume, settings.planningCt, settings.guided] == [*other, False]


def test_a_deleted_scan_is_not_replaced_by_a_neighbour(scene, settings, add):
    *_others, scan = add("CT", "CBCT 1", "CBCT 2")
    settings.guided = settings.extend = True
    scene.RemoveNode(scan)
    add()
    assert (settings.inputVolume, settings.planningCt, settings.extend) == (None, None, False)


def test_measure_follows_each_new_result_and_drops_the_last_patients_rois(scene, parameters, settings, add):
    measured = MeasureSettings(parameters)
    choices = MeasureChoices(measured, settings)
    scan, ct = add("CBCT", "CT", patient="A")
    measured.roiNodes = [roi := scene.AddNewNodeByClass("vtkMRMLMarkupsROINode")]
    for _ in range(2):
        settings.resultVolume = addCorrectedVolume(scan, slicer.vtkMRMLScalarVolumeNode(), Record(), "shading")
        choices.follow(measured, settings)
        assert (list(measured.volumes.values()), measured.roiNodes) == ([scan, settings.resultVolume, ct], [roi])
    (other,) = add("CBCT", patient="B")
    choices.follow(measured, settings)
    assert (list(measured.volumes.values()), measured.roiNodes) == ([other], [])
