import numpy as np
import pydicom
import pytest
from pydicom import uid

from cbct_correction import CBCTError, read_volume
from cbct_correction.image.grid import VoxelGrid, affine
from cbct_correction.image.structure import Structure
from cbct_correction.io.dicom.attributes import dataset, reference
from cbct_correction.io.dicom.objects import read_objects
from cbct_correction.io.dicom.rtstruct import read_structures
from cbct_correction.io.dicom.rtstruct_writing import write_structures
from cbct_correction.options.correction import EquipmentOptions
from support.bodies import GRID, X, Y, Z, ball, rigid
from support.dicom import cbct_slices, random_hu, save
from support.exporting import export
from support.rt import assert_valid, read_all
from support.structures import square, structure_set

HEIGHTS = (-4.5, -1.5, 1.5, 4.5)
BLOCK = [square((6, -3, z), 15) for z in HEIGHTS]
IN_BLOCK = (abs(X - 6) < 15) & (abs(Y + 3) < 15) & np.isin(Z, HEIGHTS)


def read(instance, folder, *syntax):
    (found,) = read_objects(*save([instance], folder, *syntax), uid.RTStructureSetStorage)
    return read_structures(found, 3.0)


def volume_ml(structure):
    grid = structure.own_grid()
    return structure.mask(grid).sum() * grid.spacing_mm.prod() / 1000


def test_a_contour_of_over_64_kb_reads_from_explicit_vr(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 2500, endpoint=False)
    circle = np.column_stack([40 * np.cos(angles), 40 * np.sin(angles), 0 * angles + 1.5])
    with pytest.warns(UserWarning, match="UN"):
        (found,) = read(structure_set({"Disc": [circle]}, "1.2"), tmp_path, uid.ExplicitVRLittleEndian).structures
    assert np.array_equal(found.mask(GRID), (np.hypot(X, Y) < 40) & (Z == 1.5))


@pytest.mark.parametrize("heights", [(0, 5), (0, 2, 4, 6, 11, 16, 21), (0, 5, 10, 15, 16, 17, 18, 23, 28)])
def test_contours_of_mixed_spacing_leave_no_gaps(heights, tmp_path):
    drawn = {"Whole": [square((0, 0, z), 10) for z in heights], "Short": [square((0, 0, z), 10) for z in heights[-2:]]}
    whole, short = read(structure_set(drawn, "1.2"), tmp_path).structures
    length_mm = heights[-1] + 2.5 + heights[1] / 2
    assert [volume_ml(whole), volume_ml(short)] == pytest.approx([0.4 * length_mm, 0.4 * 10], rel=0.005)


@pytest.mark.parametrize(
    "damage",
    [
        {"ContourData": ["1", "2", "3", "4"]},
        {"ContourData": None},
        {"ContourData": [0, 0, 7.5, 9, 0, 7.5]},
        {"ContourData": [0, 0, 7.5, 9, 0, 7.5, 1e9, 9, 7.5]},
        {"ContourData": [0, 0, 7.5, 9, 0, 7.5, 9, 9, 20]},
        {"ContourGeometricType": "OPEN_PLANAR"},
    ],
)
def test_a_bad_contour_costs_only_itself_and_is_named(damage, tmp_path):
    instance = structure_set({"Good": BLOCK, "Bad": [*BLOCK, square((0, 0, 7.5), 5)]}, "1.2")
    instance.ROIContourSequence[1].ContourSequence[-1].update(dataset(**damage))
    found = read(instance, tmp_path)
    assert all(np.array_equal(structure.mask(GRID), IN_BLOCK) for structure in found.structures)
    assert [note.partition(" cannot")[0] for note in found.notes] == ["1 of the 5 contours of 'Bad'"]


def test_optional_and_forgotten_parts_may_be_missing_and_a_contour_may_be_repeated(tmp_path):
    instance = structure_set({"A": BLOCK + BLOCK[:1], "Undrawn": [], "Unlisted": BLOCK, "No item": []}, "1.2")
    del instance.StructureSetROISequence[2], instance.ROIContourSequence[3]
    del instance.ROIContourSequence[1].ContourSequence, instance.StructureSetROISequence[0].ROIName
    del instance.ROIContourSequence[0].ContourSequence[1].ContourGeometricType
    found = {structure.name: structure.mask(GRID).sum() for structure in read(instance, tmp_path).structures}
    assert found == {"ROI 0": IN_BLOCK.sum(), "Undrawn": 0, "No item": 0, "ROI 2": IN_BLOCK.sum()}


def test_a_structure_of_another_frame_or_without_a_number_costs_only_itself_and_is_named(tmp_path):
    instance = structure_set({"Good": BLOCK, "On the MR": BLOCK, "Lost": BLOCK}, "1.2")
    instance.StructureSetROISequence[1].ReferencedFrameOfReferenceUID = "1.3"
    del instance.ROIContourSequence[2].ReferencedROINumber
    found = read(instance, tmp_path)
    assert [(one.name, one.is_empty) for one in found.structures] == [("Good", False), ("Lost", True)]
    foreign, numberless = found.notes
    assert "'On the MR' lies in another frame" in foreign and "4 contours have no valid ROI number" in numberless


def test_a_cut_file_is_refused(tmp_path):
    (path,) = save([structure_set({"A": BLOCK}, "1.2")], tmp_path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(CBCTError, match="cut short"):
        read_structures(*read_objects(path, uid.RTStructureSetStorage), 3.0)


def test_the_kind_comes_from_the_type_or_else_from_the_name(tmp_path):
    kinds = {
        ("Prostate", "CTV"): "target",
        ("PTV_70", "ORGAN"): "target",
        ("Lung-PTV", ""): "organ",
        ("BODY", ""): "body",
        ("Vertebral body", "ORGAN"): "organ",
        ("Skin", "EXTERNAL"): "body",
        ("CouchSurface", ""): "support",
        ("Bolus 5mm", ""): "bolus",
        ("Ring", "CONTROL"): "other",
    }
    instance = structure_set({name: [] for name, _ in kinds}, "1.2")
    instance.RTROIObservationsSequence = [
        dataset(ReferencedROINumber=number, RTROIInterpretedType=kind) for number, (_, kind) in enumerate(kinds)
    ]
    assert [structure.kind for structure in read(instance, tmp_path).structures] == list(kinds.values())


@pytest.mark.parametrize("degrees", [(0, 0, 30), (0, 90, 0), (10, 5, 0)])
def test_contours_in_any_plane_fill_any_grid(degrees, tmp_path):
    turn = rigid(degrees)
    (found,) = read(structure_set({"A": [points @ turn[:3, :3].T for points in BLOCK]}, "1.2"), tmp_path).structures
    assert np.array_equal(found.mask(GRID.moved(turn)), IN_BLOCK)
    fine = VoxelGrid((64, 64, 64), affine(np.eye(3), (-31.7, -31.7, -31.7)))
    assert found.mask(fine).sum() == pytest.approx(30 * 30 * 12, rel=0.01)


def test_what_is_written_is_valid_and_reads_back(tmp_path):
    save(cbct_slices(random_hu(), (2.5, 0.8, 1.2), SliceThickness=2.5), tmp_path / "source")
    export(tmp_path / "source", out := tmp_path / "out")
    grid, images = VoxelGrid.of(read_volume(out).image), read_all(out)
    mask = np.random.default_rng(0).random(grid.shape) < 0.8
    references = list(map(reference, images))
    written = [
        Structure.from_mask("Sieve", mask, grid, kind="bolus", density=1.1, colour=(1, 2, 3), description="Copied"),
        Structure("Iso", points=np.array([[1.0, 2, 3]])),
        Structure("Undrawn", kind="target"),
    ]
    write_structures(written, "Today", grid, images[0], references, EquipmentOptions(), out / "RS")
    sieve, iso, undrawn = read_structures(pydicom.dcmread(out / "RS"), 2.5).structures
    assert np.array_equal(sieve.mask(grid), mask)
    assert (sieve.kind, sieve.density, sieve.colour, sieve.description) == ("bolus", 1.1, (1, 2, 3), "Copied")
    assert (iso.points.tolist(), undrawn.is_empty, undrawn.kind) == ([[1, 2, 3]], True, "target")
    assert_valid(out)

    images[0].SpecificCharacterSet = "ISO_IR 100"
    write_structures([Structure("Żołądek")], "Today", grid, images[0], references, EquipmentOptions(), out / "RS")
    polish = pydicom.dcmread(out / "RS")
    assert (polish.StructureSetROISequence[0].ROIName, polish.PatientName) == ("Żołądek", images[0].PatientName)


def test_a_turned_structure_is_drawn_anew_on_the_slices():
    sphere = Structure.from_mask("Ball", ball((0, 0, 0), 25), GRID).moved(rigid((20, 0, 0), (9, 0, 0)))
    assert sum(map(len, sphere.polygons_on(GRID))) >= 16
    assert (sphere.mask(GRID) ^ ball((9, 0, 0), 25)).sum() < 0.1 * ball((9, 0, 0), 25).sum()
