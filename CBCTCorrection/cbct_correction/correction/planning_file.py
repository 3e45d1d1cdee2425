"""A planning CT on disk, and what its headers and any registration say of it and the scan."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from cbct_correction.correction.guide import Guide
from cbct_correction.datasets.kinds import Kind, kind_of
from cbct_correction.datasets.patients import patients_differ
from cbct_correction.errors import CBCTError
from cbct_correction.io.reading import Volume, read_volume
from cbct_correction.io.transforms import SeriesUids, find_registration, read_transform

if TYPE_CHECKING:
    from cbct_correction.io.dicom.files import DicomFile


@dataclass(frozen=True)
class PlanningFile:
    path: Path
    extend: bool = False
    series: str | None = None
    transform: Path | None = None
    same_patient: bool = False
    files: "tuple[DicomFile, ...]" = field(default=(), repr=False)
    """The DICOM files to consider, where `path` has been searched already."""

    def read(self, scan: Volume) -> Guide:
        ct = read_volume(self.path, self.series, self.files)
        kind = kind_of([], ct.source[0].header) if ct.source else kind_of([self.path.name])
        if kind is Kind.CBCT and not self.files:  # A search has told its kind already, from the user's scanners.
            sign = "its scanner's model" if ct.source else "its name"
            raise CBCTError(f"The planning CT is a CBCT by {sign}, and would pass on its own shading.")
        if patients_differ(one.tag("PatientID") for one in (scan, ct)) and not self.same_patient:
            raise CBCTError(
                "The planning CT has another patient ID than the scan. If that is meant, add --same-patient."
            )
        uids, matrix = (SeriesUids.of(scan), SeriesUids.of(ct)), None
        if self.transform:
            matrix = read_transform(self.transform, *uids)
        elif all(uids):
            with suppress(CBCTError):  # Several of them, or a damaged one: the search does without a start.
                matrix = find_registration([scan.path, self.path], *uids, files=(*scan.files, *self.files))
        return Guide(ct.image, matrix, self.extend)
