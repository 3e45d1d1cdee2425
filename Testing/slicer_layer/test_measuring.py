"""The scene's ROIs and volumes as the engine sees them, and the files that Slicer itself saves for them."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk

from cbct_correction import CBCTError, MeasureOptions, Roi, Tolerances
from cbct_correction.evaluation.rois.reading import read_rois
from cbct_correction.evaluation.rois.template import write_template
from cbct_correction.image.grid import RAS_TO_LPS, transformed
from cbct_correction.image.scan import Scan
from cbct_correction.io.transforms import SeriesUids, read_transform
from cbct_correction.registration.rigid import register_rigid
from CBCTCorrectionLib.scene.alignment import moveOnto
from CBCTCorrectionLib.scene.geometry import lpsToWorld, rasMatrix
from CBCTCorrectionLib.scene.hierarchy import placeInNewStudy
from CBCTCorrectionLib.scene.inputs import checkPatient
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measurer import Measurer
from CBCTCorrectionLib.scene.measuring import SceneStudy, contrastsOf, stateOfVolumes
from CBCTCorrectionLib.scene.results import worldImage
from CBCTCorrectionLib.scene.rois import addRois, roisOf, setProperties
from CBCTCorrectionLib.scene.stored_summary import storedSummary
from CBCTCorrectionLib.wording import Tone, describeVerdict
from support.bodies import GRID, X, Y, Z, ball, body, rigid, scan, shaded, voxels_of


def add_volume(scene, hu, kind="vtkMRMLScalarVolumeNode"):
    volume = scene.AddNewNodeByClass(kind, "Volume")
    slicer.util.updateVolumeFromArray(volume, hu)
    volume.SetIJKToRASMatrix(rasMatrix(GRID))
    return volume


def put_under(node, lps_matrix):
    transform = node.GetScene().AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, RAS_TO_LPS @ lps_matrix @ RAS_TO_LPS)
    node.SetAndObserveTransformNodeID(transform.GetID())
    return transform


def saved(node, path, kind=None):
    storage = node.GetScene().AddNewNodeByClass(kind or node.GetDefaultStorageNodeClassName())
    storage.SetFileName(str(path))
    assert storage.WriteData(node)
    return path


def read(path):
    return read_rois(path, scan(body()), 9).rois


def test_a_rotated_roi_holds_what_slicer_says_in_the_scene_and_in_its_file(scene, tmp_path):
    roi = Roi.box("Fat", (10, -5, 2), (40, 13, 22)).moved(rigid((20, 35, -50)))
    (node,) = addRois(scene, [roi], "")
    assert np.array_equal(voxels_of(read(saved(node, tmp_path / "Fat.mrk.json"))[0]), voxels_of(roi))
    put_under(node, rigid((0, 0, 30), (7, 0, 0)))
    near = ball((0, 0, 0), 50)
    inside = [node.IsPointInROIWorld((-x, -y, z)) for x, y, z in zip(X[near], Y[near], Z[near], strict=True)]
    assert voxels_of(roisOf(node, 10)[""])[near].tolist() == inside
    assert any(inside)


@pytest.mark.parametrize(("name", "kind"), [("p.mrk.json", None), ("p.fcsv", "vtkMRMLMarkupsFiducialStorageNode")])
def test_points_become_cubes(scene, tmp_path, name, kind):
    node = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    node.AddControlPoint(vtk.vtkVector3d(10, 20, 5), 'Fat, "é"')
    for roi in (*roisOf(node, 9).values(), *read(saved(node, tmp_path / name, kind))):
        assert (roi.name, roi.tissue) == ('Fat, "é"', "fat")
        assert np.array_equal(voxels_of(roi), voxels_of(Roi.box("", (-10, -20, 5), 9)))


def test_overlapping_and_empty_segments_in_the_scene_and_in_their_file(scene, tmp_path):
    masks = {"Vessie é": ball((0, 0, 0), 20), "CTV": ball((12, 0, 3), 15), "Apart": ball((70, 0, 0), 9)}
    masks["Empty"] = ball((0, 0, 0), 0)
    (node,) = addRois(scene, [Roi.segment(name, mask, GRID) for name, mask in masks.items()], "Segments")
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    for rois in (list(roisOf(node, 10).values()), read(saved(node, tmp_path / "s.seg.nrrd"))):
        assert [roi.name for roi in rois] == list(masks)
        assert all(np.array_equal(voxels_of(roi), masks[roi.name]) for roi in rois)
    put_under(node, rigid(shift_mm=(6, 0, 0)))
    assert np.array_equal(voxels_of(list(roisOf(node, 10).values())[1]), ball((18, 0, 3), 15))


def test_a_label_keeps_its_tissue_when_the_scene_is_saved(scene, reload_scene):
    node = add_volume(scene, 3 * ball((9, 0, 0), 12).astype(np.int16), "vtkMRMLLabelMapVolumeNode")
    setProperties(node, "3", tissue="bone", expected_hu=700)
    reload_scene()
    (roi,) = roisOf(scene.GetFirstNodeByClass("vtkMRMLLabelMapVolumeNode"), 10).values()
    assert (roi.tissue, roi.expected_hu) == ("bone", 700)
    assert np.array_equal(voxels_of(roi), ball((9, 0, 0), 12))


def test_the_scenes_transform_aligns_the_ct_and_its_file_says_the_same(scene, tmp_path):
    settings, motion = (
        MeasureSettings(scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode")),
        rigid((0, 9, 20), (40, 5, 0)),
    )
    settings["CBCT"], settings["Reference"] = add_volume(scene, body() + 20), add_volume(scene, body())
    settings["Reference"].SetIJKToRASMatrix(rasMatrix(GRID.moved(np.linalg.inv(motion))))
    before, transform = stateOfVolumes(settings), put_under(settings["Reference"], motion)
    assert stateOfVolumes(settings) != before
    assert SceneStudy(settings).table(settings, [])["mae"] == pytest.approx([20], abs=0.01)
    assert read_transform(saved(transform, tmp_path / "t.tfm"), SeriesUids(), SeriesUids()) == pytest.approx(
        motion, abs=1e-6
    )


def test_the_word_that_another_ct_guided_lapses_with_another_volume(scene):
    settings = MeasureSettings(scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode"))
    settings["Reference"] = ct = add_volume(scene, body())
    settings.options = stated = MeasureOptions(gas="exclude", guided_by="another-ct")
    settings["Reference"] = ct
    assert settings.options == stated
    settings["Reference"] = add_volume(scene, body())
    assert settings.options == MeasureOptions(gas="exclude")


def test_a_transform_that_is_not_linear_is_applied_to_a_copy(scene):
    volume, warp = add_volume(scene, body()), vtk.vtkThinPlateSplineTransform()
    warp.SetBasisToR()
    for shift, use in ((0, warp.SetSourceLandmarks), (12, warp.SetTargetLandmarks)):
        points = vtk.vtkPoints()
        for corner in GRID.corners():
            points.InsertNextPoint(corner[0] + shift, *corner[1:])
        use(points)
    put_under(volume, np.eye(4)).SetAndObserveTransformToParent(warp)
    moved = Scan.of(worldImage(volume))
    bone = moved.grid.positions(np.argwhere(moved.hu > 375)).mean(0)
    assert bone == pytest.approx(GRID.positions(np.argwhere(body() > 375)).mean(0) - (12, 0, 0), abs=1)
    assert np.array_equal(slicer.util.arrayFromVolume(volume), body())


def test_registering_moves_only_the_ct_and_what_was_drawn_on_it(scene):
    cbct, ct = add_volume(scene, shaded(body())), add_volume(scene, body())
    ct.SetIJKToRASMatrix(rasMatrix(GRID.moved(rigid(shift_mm=(25, 0, 0)))))
    drawn = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    drawn.SetReferenceImageGeometryParameterFromVolumeNode(ct)
    shared = put_under(cbct, pose := rigid((0, 0, 8), (0, 50, 0)))
    for node in (ct, drawn):
        node.SetAndObserveTransformNodeID(shared.GetID())
    moveOnto(cbct, ct, register_rigid(Scan.of(worldImage(cbct)), Scan.of(worldImage(ct))), "registered")
    assert lpsToWorld(cbct) == pytest.approx(pose)
    for node in (ct, drawn):
        assert transformed(lpsToWorld(node), np.array([25, 0, 0])) == pytest.approx((0, 50, 0), abs=1)


def test_a_foreground_alone_is_set_against_each_other_tissue(scene):
    settings = MeasureSettings(scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode"))
    settings.contrast = ("CTV", "deleted")
    rois = [Roi.box(name, (0, 0, 0), 5) for name in ("CTV", "Fat 1", "Fat 2", "Rectum")]
    assert contrastsOf(settings, rois) == [("CTV", "fat"), ("CTV", "Rectum")]


def test_patients_are_told_apart_in_a_scene_without_its_database(scene):
    settings = MeasureSettings(scene.AddNewNodeByClass("vtkMRMLScriptedModuleNode"))
    hierarchy = scene.GetSubjectHierarchyNode()
    for role in ("CBCT", "Reference"):
        checkPatient(settings.volumes.values(), False)
        settings[role] = add_volume(scene, body())
        placeInNewStudy([settings[role]], f"Patient of the {role}", "Study")
        hierarchy.SetItemAttribute(hierarchy.GetItemByName(f"Patient of the {role}"), "DICOM.PatientID", role)
    with pytest.raises(CBCTError, match="different patient IDs"):
        checkPatient(settings.volumes.values(), False)


@pytest.fixture
def measurer(scene, parameters):
    settings = MeasureSettings(parameters)
    settings["CBCT"], settings["Corrected"] = add_volume(scene, body()), add_volume(scene, body())
    return Measurer(lambda: settings)


def test_an_unchecked_result_is_not_green_until_a_reference_confirms_it(scene, measurer):
    measurer.measure()
    text, tone = describeVerdict(storedSummary(measurer.settings["Table"]))
    assert (text[:23], tone) == ("Corrected: not verified", Tone.WARNING)
    measurer.settings["Reference"] = add_volume(scene, body())
    measurer.update()
    assert measurer.settings["Table"] is None
    measurer.measure()
    assert describeVerdict(storedSummary(measurer.settings["Table"]))[1] is Tone.SUCCESS


def test_a_second_template_replaces_the_first_and_its_line_is_fitted(scene, measurer, tmp_path):
    hu = body()
    places = [GRID.positions(np.argwhere(hu == value)[50]) for value in np.unique(hu)[1:]]
    for offset_hu in (500, 20):
        rois = [
            replace(Roi.box(f"Insert {n}", place, 1), expected_hu=float(value) + offset_hu)
            for n, (place, value) in enumerate(zip(places, np.unique(hu)[1:], strict=True))
        ]
        write_template(rois, path := tmp_path / f"{offset_hu}.json")
        measurer.loadRois(path)
    assert scene.GetNumberOfNodesByClass("vtkMRMLMarkupsROINode") == len(measurer.rois) == len(places)
    assert measurer.calibration().GetNthPlotSeriesNode(2).GetName() == "1.000 x -20"


def test_cancelled_work_leaves_no_table_that_is_out_of_date(measurer):
    def cancel(fraction, step):
        raise CBCTError("Cancelled.")

    measurer.measure()
    measurer.settings.tolerances, measurer.progress = Tolerances(max_mae_hu=1), cancel
    with pytest.raises(CBCTError, match="Cancelled"):
        measurer.update()
    assert measurer.settings["Table"] is None
