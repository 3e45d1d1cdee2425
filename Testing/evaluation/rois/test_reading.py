import json
import os
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from cbct_correction import CBCTError, Roi, measure
from cbct_correction.evaluation.rois.reading import Frames, read_rois
from cbct_correction.evaluation.rois.template import write_template
from cbct_correction.image.grid import transformed
from cbct_correction.io.writing import write_volume
from support.bodies import GRID, X, Y, Z, ball, body, image, rigid, scan, voxels_of
from support.dicom import save
from support.structures import square, structure_set

SCAN = scan(body())


def read(path, text=None, frames=None):
    if text is not None:
        path.write_text(text, encoding="utf-8")
    return read_rois(path, SCAN, 10, frames).rois


def centre(roi):
    return roi.grid.corners().mean(0).round(3).tolist()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 999))
def test_a_rotated_box_holds_the_voxels_whose_centres_are_inside(seed):
    rng = np.random.default_rng(seed)
    pose, size_mm = rigid(rng.normal(0, 60, 3), rng.uniform(-60, 60, 3)), rng.uniform(5, 90, 3)
    depth = (size_mm / 2 - np.abs(transformed(np.linalg.inv(pose), np.stack([X, Y, Z], -1)))).min(-1)
    clear = np.abs(depth) > 1e-3
    assert np.array_equal(voxels_of(Roi.box("", pose[:3, 3], size_mm, pose[:3, :3]))[clear], (depth > 0)[clear])


def test_a_cube_with_voxel_centres_on_its_faces_has_its_own_volume():
    assert voxels_of(Roi.box("", (1.5, 1.5, 1.5), 12)).sum() == 4**3


@pytest.mark.parametrize(
    "text",
    [
        "label,l,p,s\nFat é,1.5,-2,3\n",
        "\ufeffMy points\r\n\r\nName; R (mm); A (mm); S (mm)\r\nFat é;-1,5;2;3\r\n;;;\r\n",
        "name,x,y,z\nFat é,1.5 mm,-2mm,3\nTotal,1.5,-2,3",
        "Z\tY\tX\tName\n3\t\N{MINUS SIGN}2\t1.5\tFat é",
        "# CoordinateSystem = 0\n# columns = id,x,y,z,label,desc,associatedNodeID\n1,-1.5,2,3,Fat é,,,2,0\n",
        "# CoordinateSystem = LPS\n# columns = id,x,y,z,label,desc,associatedNodeID\n1,1.5,-2,3,Fat é,,\r,2,0\n",
        "# Fiducial List file old.fcsv\n# columns = label,x,y,z,sel,vis\nFat é,-1.5,2,3,1,1\n",
    ],
)
def test_point_lists_as_people_save_them(tmp_path, text):
    (roi,) = read(tmp_path / "points.csv", text)
    assert (roi.name, roi.tissue, centre(roi)) == ("Fat é", "fat", [1.5, -2, 3])


def test_a_point_list_can_give_sizes_and_expected_values(tmp_path):
    (roi,) = read(tmp_path / "p.csv", "x,y,z,Tissue,Size (mm),Expected HU,Tolerance (HU)\n0,0,0,Liver,6,0,15")
    assert (roi.tissue, roi.expected_hu, roi.tolerance_hu, voxels_of(roi).sum()) == ("liver", 0, 15, 8)


def test_columns_that_are_not_used_are_named(tmp_path):
    (tmp_path / "p.csv").write_text("label,l,p,s,defined,locked,Nominal HU\nA,0,0,0,1,0,50")
    assert "columns 'Nominal HU' were not used" in measure(image(body()), rois=tmp_path / "p.csv").notes[0]


def template(**entry):
    return json.dumps({"format_version": 1, "rois": [{"centre_mm": [0, 0, 0], "size_mm": 5} | entry]})


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.csv", "1,2,3", "No line names the columns"),
        ("p.csv", "x,y,z\n1,2,nan", "Line 2: z is 'nan'"),
        ("p.csv", "x,y,z\n1,5,2,5,3,5", "more cells than the header"),
        ("p.csv", 'x,y,z,expected\n1,2,3,"1,000"', "decimals or thousands"),
        ("p.csv", "x;y;z;expected\n1,5;2;3;1.100", "decimals or thousands"),
        ("p.csv", "x,y,z\n", "holds no ROI"),
        pytest.param("p.csv", "name,x,y,z" + "\nA,1,2,3" * 10_000, "10,000 ROIs or points, and the limit", id="many"),
        pytest.param("m.mrk.json", json.dumps({"markups": [{"controlPoints": [{}] * 1001}]}), "limit", id="markups"),
        ("p.fcsv", "# CoordinateSystem = 2\n# columns = x,y,z\n1,2,3", "neither RAS nor LPS"),
        ("t.json", template()[:-3], "not valid JSON"),
        ("t.json", template(expected=5), "ROI 1: The key 'expected'"),
        ("t.json", template(centre_mm=[1, 2]), '"centre_mm" must be 3 numbers'),
        ("t.json", template(mask="AAAA", shape=[2, 2, 2]), "damaged"),
        ("t.json", template().replace(": 1,", ": 2,"), "newer"),
        ("m.mrk.json", '{"markups": [{"type": "ROI"}]}', "incomplete"),
        ("m.mrk.json", '{"markups": [{"type": "Angle"}]}', "encloses no volume"),
        ("s.seg.nrrd", "NRRD0004\ntype", "cut short"),
        ("notes.pdf", "words", "It is not a markups file"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, name, text, cause):
    with pytest.raises(CBCTError, match=cause):
        read(tmp_path / name, text)


def test_a_template_keeps_boxes_segments_and_their_values(tmp_path):
    rois = [
        replace(Roi.box('<é>"', (5, 6, 7), (9, 20, 31)).moved(rigid((10, 20, 30))), expected_hu=0, tolerance_hu=5),
        replace(Roi.segment("Fat", ball((9, 0, 0), 14), GRID), tissue="", self_placed=True),
        Roi.segment("Nothing", ball((0, 0, 0), 0), GRID),
    ]
    write_template(rois, tmp_path / "t.json")
    for saved, loaded in zip(rois, read(tmp_path / "t.json"), strict=True):
        assert np.array_equal(voxels_of(saved), voxels_of(loaded))
        assert vars(saved) | {"mask": 0, "grid": 0} == vars(loaded) | {"mask": 0, "grid": 0}


def test_a_label_map_gives_an_roi_for_each_value_and_follows_the_volume_it_was_drawn_on(tmp_path):
    labels, motion = (ball((30, 0, 0), 9) + 7 * ball((-30, 0, 0), 9)).astype(np.uint8), rigid((0, 0, 9), (40, 0, 0))
    sitk.WriteImage(image(labels, motion), tmp_path / "fat.nii.gz")
    frames = Frames(reference=GRID.moved(motion), onto_scan=np.linalg.inv(motion))
    first, second = read(tmp_path / "fat.nii.gz", frames=frames)
    assert (first.name, second.name, second.tissue) == ("fat 1", "fat 7", "fat")
    assert np.array_equal(voxels_of(second), labels == 7)
    sitk.WriteImage(image(body(noise_hu=5)), tmp_path / "ct.nrrd")
    with pytest.raises(CBCTError, match="not a label map"):
        read(tmp_path / "ct.nrrd")


def test_rtstruct_contours_holes_gaps_points_and_frames(tmp_path):
    heights = (-4.5, -1.5, 1.5, 10.5)
    ring = [square((6, -3, z), half) for z in heights for half in (15, 6)]
    (path,) = save([structure_set({"Anneau é": ring, "Iso": [[(1, 2, 3)]], "Undrawn": []}, "1.2")], tmp_path)
    found, point, undrawn = read(path)
    distance = np.maximum(abs(X - 6), abs(Y + 3))
    assert np.array_equal(voxels_of(found), (distance > 6) & (distance < 15) & np.isin(Z, heights))
    assert (found.name, centre(point), undrawn.is_empty) == ("Anneau é", [1, 2, 3], True)
    assert centre(read(path, frames=Frames("1.1", "1.2", onto_scan=rigid(shift_mm=(9, 0, 0))))[1]) == [10, 2, 3]
    with pytest.raises(CBCTError, match="another frame of reference"):
        read(path, frames=Frames("1.1"))
    with pytest.raises(CBCTError, match="cannot tell"):
        read(path, frames=Frames(onto_scan=rigid(shift_mm=(9, 0, 0))))
    path.write_bytes(path.read_bytes()[:-400])
    with pytest.raises(CBCTError, match="cut short"):
        read(path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
def test_a_label_map_with_a_latin_1_name_is_read(tmp_path):
    path = tmp_path / os.fsdecode("Müller.nrrd".encode("latin-1"))
    write_volume(GRID.image(ball((0, 0, 0), 14).astype(np.uint8)), path)
    assert np.array_equal(voxels_of(read(path)[0]), ball((0, 0, 0), 14))


def test_a_bad_contour_in_the_mask_is_named(tmp_path):
    contours = [square((0, 0, z), 20) for z in (-3, 0, 3)]
    (path,) = save([structure_set({"Liver": [*contours, contours[0][:2]]}, "1.2")], tmp_path)
    assert "1 of the 4 contours of 'Liver'" in " ".join(measure(image(body()), mask=path).notes)
