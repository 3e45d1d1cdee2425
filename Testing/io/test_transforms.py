import numpy as np
import pydicom
import pytest
from pydicom import uid

from cbct_correction import CBCTError
from cbct_correction.io.dicom.attributes import dataset
from cbct_correction.io.dicom.registrations import write_registration
from cbct_correction.io.transforms import SeriesUids, find_registration, list_registrations, read_transform
from cbct_correction.options.correction import EquipmentOptions
from support.bodies import rigid
from support.dicom import cbct_slices, random_hu, save
from support.rt import assert_valid

MATCH = rigid((1, 2, 3), (4, 5, 6))
CT, SCAN = SeriesUids("1.1", frozenset({"1.1.1"})), SeriesUids("1.2", frozenset({"1.2.1", "1.2.2"}))
SCAN_IN_CT_FRAME = SeriesUids(CT.frame, SCAN.images)


def item(frame, image, into_ct=None):
    values = [f"{value:.6f}" for value in (np.eye(4) if into_ct is None else into_ct).flat]
    steps = dataset(MatrixSequence=[dataset(FrameOfReferenceTransformationMatrix=values)])
    made = dataset(MatrixRegistrationSequence=[steps], **({"FrameOfReferenceUID": frame} if frame else {}))
    if image:
        made.ReferencedImageSequence = [dataset(ReferencedSOPInstanceUID=image)]
    return made


def scan_item(frame="1.2", image=None, matrix=MATCH):
    return item(frame, image, np.linalg.inv(matrix))


def reg(*items, sop_class=uid.SpatialRegistrationStorage, **attributes):
    identity = {"SOPClassUID": sop_class, "SOPInstanceUID": uid.generate_uid(), "Modality": "REG"}
    return dataset(**identity, FrameOfReferenceUID=CT.frame, RegistrationSequence=list(items), **attributes)


@pytest.mark.parametrize(
    ("items", "scan"),
    [
        ([item("1.1", None), scan_item()], SCAN),
        ([scan_item()], SCAN),
        ([scan_item(None, "1.2.2"), item(None, "1.1.1")], SCAN),
        ([scan_item(None, "1.2.2")], SCAN),
        ([item("1.1", "1.1.1"), scan_item("1.1", "1.2.1")], SCAN_IN_CT_FRAME),
        ([scan_item("1.1", "1.2.1"), item("1.1", None)], SCAN_IN_CT_FRAME),
        ([scan_item("1.1"), item("1.1", "1.1.1")], SCAN_IN_CT_FRAME),
        ([scan_item("1.1", "1.2.1")], SCAN_IN_CT_FRAME),
        ([item("1.1", None), scan_item()], SeriesUids()),
    ],
)
def test_a_registration_is_applied_by_its_frames_or_by_its_images(items, scan, tmp_path):
    (path,) = save([reg(*items)], tmp_path)
    assert read_transform(path, scan, CT) == pytest.approx(MATCH, abs=1e-4)
    if scan:
        assert read_transform(path, scan, SeriesUids()) == pytest.approx(MATCH, abs=1e-4)


@pytest.mark.parametrize("images", [("1.1.1", "1.9.1"), (None, None)], ids=["another day", "ambiguous"])
def test_within_one_frame_a_registration_that_does_not_name_the_scan_is_refused(images, tmp_path):
    (path,) = save([reg(item("1.1", images[0]), scan_item("1.1", images[1]))], tmp_path)
    with pytest.raises(CBCTError, match="not a rigid DICOM REG between these two scans"):
        read_transform(path, SCAN_IN_CT_FRAME, CT)


def test_candidates_are_listed_newest_first_and_those_that_agree_count_as_one(tmp_path):
    later = rigid(shift_mm=(0.5, 0, 0)) @ MATCH
    others = [reg(sop_class=uid.RawDataStorage), reg(scan_item("1.7"))]
    save([*others, reg(scan_item(), ContentDate="20200102"), reg(scan_item(matrix=MATCH.round(4)))], tmp_path / "a")
    assert find_registration([tmp_path], SCAN, CT) == pytest.approx(MATCH, abs=1e-4)
    save([reg(scan_item(matrix=later), ContentDate="20200102", ContentTime="0930", ContentLabel="ONLINE")], tmp_path)
    found = list_registrations([tmp_path], SCAN, CT)
    assert [one.label for one in found] == ["2020-01-02 09:30:00 ONLINE", "2020-01-02 00:00:00 Registration"]
    assert found[0].matrix == pytest.approx(later, abs=1e-4)
    with pytest.raises(CBCTError, match="2 different"):
        find_registration([tmp_path], SCAN, CT)


def test_of_two_scans_in_one_session_each_gets_the_registration_that_names_it(tmp_path):
    save([reg(scan_item(image="1.2.1")), reg(scan_item(image="1.2.9", matrix=np.eye(4)))], tmp_path)
    assert find_registration([tmp_path], SCAN, CT) == pytest.approx(MATCH, abs=1e-4)


def test_what_is_written_is_valid_and_reads_back(tmp_path):
    scan, ct = (cbct_slices(random_hu(), (2, 1, 1))[0] for _ in range(2))
    write_registration(MATCH, scan, ct, EquipmentOptions(), tmp_path / "REG.dcm")
    assert pydicom.dcmread(tmp_path / "REG.dcm").PatientID == ct.PatientID
    assert find_registration([tmp_path], *(SeriesUids.of_headers([one]) for one in (scan, ct))) == pytest.approx(MATCH)
    assert_valid(tmp_path)
