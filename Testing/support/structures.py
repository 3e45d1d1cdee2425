"""Makes DICOM structure sets and registrations."""

import numpy as np
from pydicom.uid import RTStructureSetStorage, SpatialRegistrationStorage, generate_uid

from support.dicom import dataset


def square(centre_mm, half_mm):
    return np.add(centre_mm, half_mm * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]))


def structure_set(structures, frame):
    """`structures` has the contours of each name; one of a single point is a POINT."""
    return _object(
        RTStructureSetStorage,
        "RTSTRUCT",
        StructureSetROISequence=[
            dataset(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for number, name in enumerate(structures)
        ],
        ROIContourSequence=[
            dataset(ReferencedROINumber=number, ContourSequence=[_contour(points) for points in contours])
            for number, contours in enumerate(structures.values())
        ],
    )


def registration(own_frame, other_frame, *matrices):
    """The `matrices`, first to last, take the other frame to the registration's own."""
    steps = [dataset(FrameOfReferenceTransformationMatrix=_decimals(matrix)) for matrix in matrices]
    item = dataset(FrameOfReferenceUID=other_frame, MatrixRegistrationSequence=[dataset(MatrixSequence=steps)])
    return _object(SpatialRegistrationStorage, "REG", FrameOfReferenceUID=own_frame, RegistrationSequence=[item])


def _object(storage, modality, **attributes):
    identity = {"SOPClassUID": storage, "SOPInstanceUID": generate_uid(), "Modality": modality}
    return dataset(SpecificCharacterSet="ISO_IR 192", **identity, **attributes)


def _contour(points):
    return dataset(ContourGeometricType="CLOSED_PLANAR" if len(points) > 1 else "POINT", ContourData=_decimals(points))


def _decimals(values):
    return [f"{value:.8f}" for value in np.ravel(values)]
