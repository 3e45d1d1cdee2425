"""Structure sets and registrations as treatment machines export them, and the programs that check DICOM."""

import shutil
import subprocess

import numpy as np
import pydicom
import pytest
from pydicom import uid

from cbct_correction.io.dicom.attributes import dataset, reference

PLAN_FRAME, PLAN_SERIES, PLAN_IMAGE = "2.25.11", "2.25.12", "2.25.13"
MATCH = [1, 0, 0, np.pi, 0, 1, 0, -4.5, 0, 0, 1, 2, 0, 0, 0, 1]


def _companion(first, **attributes):
    shared = ("SpecificCharacterSet", "PatientName", "PatientID", "StudyInstanceUID")
    made = dataset(**{keyword: first.get(keyword) for keyword in shared}, **attributes)
    made.SOPInstanceUID, made.SeriesInstanceUID, made.StationName = uid.generate_uid(), uid.generate_uid(), "LINAC2"
    made.private_block(0x3263, "VENDOR", create=True).add_new(1, "LO", "stale")
    return made


def structure_set(slices, points=4):
    """Approved, with an isocentre and a contour on the second slice, in numbers too long for DICOM."""
    first, corner = slices[0], np.array(slices[1].ImagePositionPatient, float)
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    ring = corner + np.column_stack([6 + 3 * np.cos(angles), 5 + 3 * np.sin(angles), 0 * angles])
    outline = dataset(
        ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=points, ContourData=ring.ravel().tolist()
    )
    outline.ContourImageSequence = [reference(slices[1])]
    isocentre = dataset(ContourGeometricType="POINT", NumberOfContourPoints=1, ContourData=[1.5, 2, 3])
    series = dataset(SeriesInstanceUID=first.SeriesInstanceUID, ContourImageSequence=list(map(reference, slices)))
    study = dataset(ReferencedSOPInstanceUID=first.StudyInstanceUID, RTReferencedSeriesSequence=[series])
    frame, rois = first.FrameOfReferenceUID, {1: ("Blase ü", outline), 2: ("AcqIsocenter", isocentre)}
    return _companion(
        first,
        SOPClassUID=uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        StructureSetLabel="CBCT_1",
        ReferencedFrameOfReferenceSequence=[dataset(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])],
        StructureSetROISequence=[
            dataset(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=frame) for n, (name, _) in rois.items()
        ],
        ROIContourSequence=[dataset(ReferencedROINumber=n, ContourSequence=[line]) for n, (_, line) in rois.items()],
        RTROIObservationsSequence=[dataset(ObservationNumber=n, ReferencedROINumber=n) for n in rois],
        ApprovalStatus="APPROVED",
        ReviewDate="20200101",
        ReviewTime="1200",
        ReviewerName="Reviewer",
    )


def registration(slices):
    """The online match of `slices` to a planning CT."""
    first, images = slices[0], list(map(reference, slices))
    plan = [dataset(ReferencedSOPClassUID=uid.CTImageStorage, ReferencedSOPInstanceUID=PLAN_IMAGE)]

    def item(frame, references, matrix):
        rigid = dataset(FrameOfReferenceTransformationMatrixType="RIGID", FrameOfReferenceTransformationMatrix=matrix)
        matrices = [dataset(MatrixSequence=[rigid], RegistrationTypeCodeSequence=[])]
        return dataset(
            FrameOfReferenceUID=frame, ReferencedImageSequence=references, MatrixRegistrationSequence=matrices
        )

    return _companion(
        first,
        SOPClassUID=uid.SpatialRegistrationStorage,
        Modality="REG",
        FrameOfReferenceUID=PLAN_FRAME,
        ContentDate="20200101",
        ContentTime="1200",
        ContentLabel="ONLINE",
        RegistrationSequence=[
            item(PLAN_FRAME, plan, np.eye(4).ravel().tolist()),
            item(first.FrameOfReferenceUID, images, MATCH),
        ],
        ReferencedSeriesSequence=[
            dataset(SeriesInstanceUID=PLAN_SERIES, ReferencedInstanceSequence=plan),
            dataset(SeriesInstanceUID=first.SeriesInstanceUID, ReferencedInstanceSequence=images),
        ],
    )


def read_all(folder, kind="CT"):
    return [pydicom.dcmread(path) for path in sorted(folder.glob(f"{kind}.*"))]


def run_program(name, *arguments):
    """What it prints. Skips the test if it is not installed."""
    if not shutil.which(name):
        pytest.skip(f"needs {name}, from Debian's dicom3tools or plastimatch")
    done = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True, errors="replace")
    return done.stdout + done.stderr


def assert_valid(folder):
    """dciodvfy on the first and last slice and every other object, and dcentvfy on all."""
    slices = sorted(folder.glob("CT.*"))
    for path in {*folder.iterdir()} - {*slices[1:-1]}:
        report = run_program("dciodvfy", path)
        assert any(kind in report.split() for kind in ("CTImage", "RTStructureSet", "SpatialRegistration")), report
        assert "Error" not in report, report
    report = run_program("dcentvfy", *folder.iterdir())
    assert "Error" not in report, report
