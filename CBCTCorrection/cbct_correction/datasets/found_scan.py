"""A scan on disk, with what it takes to pair it. Much of that identifies the patient, and is never logged."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.names import split_path
from cbct_correction.datasets.patients import names_a_patient
from cbct_correction.errors import CBCTError
from cbct_correction.image.scan import Scan
from cbct_correction.io.dicom.files import DicomFile
from cbct_correction.io.reading import read_volume


@dataclass(frozen=True, repr=False)
class FoundScan:
    place: Path
    """The folder or image file. A zip archive counts as a folder."""
    relative: Path
    """`place`, relative to the folder that was searched."""
    kind: Kind
    series: str = ""
    """The SeriesInstanceUID."""
    scanner: str = ""
    scanner_known: bool = False
    """Whether the scanner told the kind, and not just a name."""
    patient_id: str = ""
    born: str = ""
    day: date | None = None
    time: str = ""
    """The time of day, as DICOM writes it."""
    frame: str = ""
    """The FrameOfReferenceUID."""
    instance: str = ""
    """The SOPInstanceUID of one slice, for registrations that name only images."""
    files: tuple[DicomFile, ...] = field(default=(), compare=False)
    """Its slices, structure sets and registrations, and whatever other DICOM lies in its folder but is no CT."""

    @property
    def patient_folder(self) -> str:
        return split_path(self.relative)[0]

    @property
    def patient(self) -> str:
        """Equal for the scans of one patient: their ID or, without a real one, their folder."""
        if names_a_patient(self.patient_id):
            return f"id {self.patient_id.casefold()}"
        return f"folder {self.patient_folder}"

    @property
    def why_undecided(self) -> str:
        if not self.files:
            return "Its name says both CBCT and CT. Rename it."
        return (
            "Its headers do not tell a CBCT from a planning CT. Name its scanner in --cbct-scanners or --ct-scanners."
        )

    def read(self, compact: bool = False) -> Scan:
        """As `Scan.cleaned`. Its errors do not quote the path, which may name the patient."""
        try:
            volume = read_volume(self.place, self.series or None, self.files)
            if self.kind is Kind.CBCT and volume.resampled:
                raise CBCTError("Slices are missing or unevenly spaced.")
            return Scan.cleaned(volume.image, compact)
        except CBCTError as error:
            cause = str(error).removeprefix(f"Cannot read '{self.place}'. ")
            raise CBCTError(f"Cannot read the {'CBCT' if self.kind is Kind.CBCT else 'CT'}. {cause}") from error
