import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid

from cbct_correction import CBCTError
from support.dicom import cbct_slices, dataset, enhanced_ct, random_hu, save
from support.exporting import export, export_notes
from support.rt import MATCH, PLAN_IMAGE, PLAN_SERIES, assert_valid, read_all, registration, run_program, structure_set

HU, SPACING_MM = random_hu(), (2.5, 0.8, 1.2)


@pytest.fixture
def slices():
    return cbct_slices(HU, SPACING_MM, SliceThickness=2.5)


def instances(references):
    return [item.ReferencedSOPInstanceUID for item in references]


@pytest.mark.parametrize("zipped", [False, True])
def test_copies_refer_to_the_new_series_alone_and_are_valid(slices, zipped, tmp_path):
    source, out = tmp_path / "source", tmp_path / "out"
    original = structure_set(slices, points=2000)  # Over the 64 kB that explicit VR can hold.
    save(slices, source / "images")
    save([original, registration(slices), original], source / "rt", uid.ImplicitVRLittleEndian)
    export(Path(shutil.make_archive(source, "zip", source)) if zipped else source, out)
    images, (structures,), (match,) = (read_all(out, kind) for kind in ("CT", "RTSTRUCT", "REG"))
    new_uids, series = [image.SOPInstanceUID for image in images], images[0].SeriesInstanceUID

    (listed,) = structures.ReferencedFrameOfReferenceSequence[0].RTReferencedStudySequence[0].RTReferencedSeriesSequence
    assert (listed.SeriesInstanceUID, instances(listed.ContourImageSequence)) == (series, new_uids)
    for new, old in zip(structures.ROIContourSequence, original.ROIContourSequence, strict=True):
        assert np.allclose(new.ContourSequence[0].ContourData, old.ContourSequence[0].ContourData, rtol=0, atol=1e-9)
    assert instances(structures.ROIContourSequence[0].ContourSequence[0].ContourImageSequence) == new_uids[1:2]
    assert structures.StructureSetROISequence[0].ROIName == "Blase ü"
    assert (structures.ApprovalStatus, structures.get("ReviewerName")) == ("UNAPPROVED", None)

    plan, scan = match.RegistrationSequence
    assert (instances(plan.ReferencedImageSequence), instances(scan.ReferencedImageSequence)) == (
        [PLAN_IMAGE],
        new_uids,
    )
    matrix = scan.MatrixRegistrationSequence[0].MatrixSequence[0].FrameOfReferenceTransformationMatrix
    assert np.allclose(matrix, np.array(MATCH, float), rtol=0, atol=1e-12)
    assert [item.SeriesInstanceUID for item in match.ReferencedSeriesSequence] == [PLAN_SERIES, series]

    stale = [b"stale", b"LINAC2", slices[0].SeriesInstanceUID.encode(), *(s.SOPInstanceUID.encode() for s in slices)]
    assert not any(text in path.read_bytes() for path in out.glob("R*") for text in stale)
    assert structures.SOPInstanceUID != original.SOPInstanceUID
    assert_valid(out)


def test_plastimatch_draws_the_same_structure_on_both_series(slices, tmp_path):
    save([*slices, structure_set(slices, points=40)], tmp_path / "source")
    export(tmp_path / "source", tmp_path / "out")
    for name in ("source", "out"):
        run_program(
            "plastimatch", "convert", "--input", tmp_path / name, "--output-labelmap", tmp_path / f"{name}.nrrd"
        )
    old, new = (sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / f"{name}.nrrd")) for name in ("source", "out"))
    assert old[1].any()
    assert np.array_equal(new, old)


def test_those_of_another_scan_in_the_same_frame_of_reference_stay_behind(slices, tmp_path):
    other = cbct_slices(HU, SPACING_MM, FrameOfReferenceUID=slices[0].FrameOfReferenceUID, SeriesNumber=2)
    proprietary = dataset(SOPClassUID=uid.RawDataStorage, Modality="REG")
    save([*slices, *other, structure_set(other), registration(other), proprietary], tmp_path / "source")
    export(tmp_path / "source", tmp_path / "out", series=1)
    assert not list((tmp_path / "out").glob("R*"))


def test_those_that_name_only_the_frame_of_reference_go_along_but_not_our_own_copies(slices, tmp_path):
    structures, match = structure_set(slices), registration(slices)
    del structures.ReferencedFrameOfReferenceSequence, match.ReferencedSeriesSequence
    for item in match.RegistrationSequence:
        del item.ReferencedImageSequence
    save([*slices, structures, match], tmp_path / "source")
    for out in (tmp_path / "source" / "first", tmp_path / "second"):
        export(tmp_path / "source", out, series=1)
        assert sorted(path.name.split(".")[0] for path in out.glob("R*")) == ["REG", "RTSTRUCT"]
    assert_valid(out)


def test_a_registration_onto_the_scan_goes_along_even_without_an_item_for_it(slices, tmp_path):
    match = registration(slices)
    match.FrameOfReferenceUID = slices[0].FrameOfReferenceUID
    del match.RegistrationSequence[1], match.ReferencedSeriesSequence[1]
    save([*slices, match], tmp_path / "source")
    export(tmp_path / "source", tmp_path / "out")
    assert [copy.FrameOfReferenceUID for copy in read_all(tmp_path / "out", "REG")] == [match.FrameOfReferenceUID]


def test_a_frame_of_a_multi_frame_scan_becomes_its_slice(slices, tmp_path):
    whole, structures = enhanced_ct(slices[::-1]), structure_set(slices)
    (image,) = structures.ROIContourSequence[0].ContourSequence[0].ContourImageSequence
    image.ReferencedSOPInstanceUID, image.ReferencedFrameNumber = whole.SOPInstanceUID, 4
    save([whole, structures, registration([whole])], tmp_path / "source")
    export(tmp_path / "source", tmp_path / "out")
    images, (copy,), (match,) = (read_all(tmp_path / "out", kind) for kind in ("CT", "RTSTRUCT", "REG"))
    assert instances(copy.ROIContourSequence[0].ContourSequence[0].ContourImageSequence) == [images[1].SOPInstanceUID]
    assert len(match.RegistrationSequence[1].ReferencedImageSequence) == len(images)
    assert_valid(tmp_path / "out")


def test_references_to_slices_that_were_not_exported_are_dropped(slices, tmp_path):
    save([*slices[2:], structure_set(slices), registration(slices)], tmp_path / "source")
    export(tmp_path / "source", tmp_path / "out")
    assert not any(slices[1].SOPInstanceUID.encode() in path.read_bytes() for path in (tmp_path / "out").iterdir())
    assert_valid(tmp_path / "out")


@pytest.mark.parametrize("make", [structure_set, registration])
def test_a_cut_companion_is_refused_rather_than_copied_in_part(make, slices, tmp_path):
    companion = make(slices)
    companion.remove_private_tags()
    for keyword in ("ApprovalStatus", "ReviewDate", "ReviewTime", "ReviewerName"):
        companion.pop(keyword, None)
    path = save([*slices, companion], tmp_path / "source")[-1]
    whole = path.read_bytes()
    for length in range(200, len(whole), 151):
        path.write_bytes(whole[:length])
        with pytest.raises(CBCTError, match="cut short"):
            export(tmp_path / "source", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_whatever_is_not_carried_over_is_listed(slices, tmp_path):
    other = cbct_slices(HU, SPACING_MM, SeriesNumber=2)
    plan = dataset(SOPClassUID=uid.RTPlanStorage, SOPInstanceUID="1.2.3", Modality="RTPLAN")
    proprietary = dataset(SOPClassUID=uid.RawDataStorage, SOPInstanceUID="1.2.4", Modality="REG")
    save([*slices, slices[0], structure_set(slices)], source := tmp_path / "source")
    assert export_notes(source, tmp_path / "alone") == ()
    save([*other, structure_set(other), plan, plan, proprietary], source / "more")
    (source / "match.ini").write_text("shift")
    assert export_notes(source, tmp_path / "out", series=1) == (
        f"Files that lie with the scan and were not carried over: {len(other)} CT of another series, "
        "1 REG in a vendor's own format, 1 RTPLAN, 1 RTSTRUCT of another series, 1 not DICOM.",
    )


def test_a_set_without_observations_and_with_a_damaged_contour_is_copied_less_that_contour(slices, tmp_path):
    structures = structure_set(slices)
    structures.ROIContourSequence[0].ContourSequence[0].ContourData = [1, 2, 3, 4]
    del structures.RTROIObservationsSequence
    save([*slices, structures], tmp_path / "source")
    (note,) = export_notes(tmp_path / "source", tmp_path / "out")
    (copy,) = read_all(tmp_path / "out", "RTSTRUCT")
    assert "'Blase ü'" in note
    assert [len(drawn.get("ContourSequence", [])) for drawn in copy.ROIContourSequence] == [0, 1]
    assert_valid(tmp_path / "out")


def test_a_series_without_a_frame_of_reference_gets_a_new_one_and_its_companions_follow(slices, tmp_path):
    companions = [structure_set(slices), registration(slices)]
    for piece in slices:
        del piece.FrameOfReferenceUID
    save([*slices, *companions], tmp_path / "source")
    export(tmp_path / "source", tmp_path / "out")
    images, (structures,), (match,) = (read_all(tmp_path / "out", kind) for kind in ("CT", "RTSTRUCT", "REG"))
    frames = {one.FrameOfReferenceUID for one in (*images, structures, match.RegistrationSequence[1])}
    assert frames == {roi.ReferencedFrameOfReferenceUID for roi in structures.StructureSetROISequence}
    assert len(frames) == 1
    assert_valid(tmp_path / "out")
