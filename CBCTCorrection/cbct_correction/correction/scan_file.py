"""One scan from disk to disk: the work that `correct` and `batch` share."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cbct_correction.correction.state import CorrectionState
from cbct_correction.correction.uncertainty_file import check_uncertainty_file, writing_uncertainty
from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import check_new_folder
from cbct_correction.io.formats import image_extension, mask_beside
from cbct_correction.io.outputs import check_output
from cbct_correction.io.reading import Volume, read_volume
from cbct_correction.io.record import Record
from cbct_correction.io.writing import write_volume
from cbct_correction.options.correction import CorrectionOptions, EquipmentOptions
from cbct_correction.progress import Progress, part_of

if TYPE_CHECKING:
    from cbct_correction.correction.pipeline import Correction
    from cbct_correction.correction.planning_file import PlanningFile
    from cbct_correction.io.dicom.files import DicomFile
    from cbct_correction.models.model import Model


@dataclass(frozen=True)
class CorrectionSetup:
    """How scans are corrected and written."""

    model_file: Path
    options: CorrectionOptions
    equipment: EquipmentOptions
    allow_truncated: bool

    @cached_property
    def model(self) -> "Model":
        """Loaded on first use, so that bad input is refused without the wait for torch."""
        from cbct_correction.models.model import load_model

        return load_model(self.model_file)


@dataclass(frozen=True)
class ScanFile:
    input: Path
    output: Path
    series: str | None = None
    source: Path | None = None
    """The DICOM series that identifies an `input` that is an image file."""
    patient_only: bool = False
    files: "tuple[DicomFile, ...]" = field(default=(), repr=False)
    """The DICOM files to consider, where `input` has been searched already."""
    planning: "PlanningFile | None" = None
    overwrite: bool = False
    uncertainty: Path | None = None
    """Where the expected error goes, if it is wanted."""

    @property
    def inputs(self) -> list[Path]:
        guiding = (self.planning.path, self.planning.transform) if self.planning else ()
        return [path for path in (self.input, *guiding) if path]

    @property
    def mask(self) -> Path | None:
        """Where the mask of borrowed voxels goes, if it is a file of its own."""
        extends = self.planning and self.planning.extend
        return mask_beside(self.output) if extends and image_extension(self.output) else None


@dataclass(frozen=True)
class CorrectedScan:
    scan: Volume
    """Its source names the patient, even if it was read from an image file."""
    correction: "Correction"
    contents: str
    """What a DICOM output holds."""


def correct_scan(task: ScanFile, setup: CorrectionSetup, progress: Progress) -> CorrectedScan:
    as_dicom = not image_extension(task.output)
    if task.source and not (as_dicom and image_extension(task.input)):
        raise CBCTError("--source is for writing an image file as DICOM. A DICOM input is its own source.")
    if task.patient_only and not task.source:
        raise CBCTError("--patient-only needs --source, the series to take the patient from.")
    if as_dicom:
        check_new_folder(task.output)
    else:
        check_output(task.output, [*task.inputs, setup.model_file], task.overwrite, with_mask=bool(task.mask))
    if task.uncertainty:
        check_uncertainty_file(task.uncertainty, task.output, [*task.inputs, setup.model_file], task.overwrite)
    progress(0, "Reading the scan")
    volume = read_volume(task.input, task.series, task.files)
    volume.check_even_slices()
    if record := Record.of(volume.image):
        exportable = as_dicom and record.checksum
        advice = "Write it as DICOM with the export command." if exportable else "Use the original scan."
        raise CBCTError(f"'{task.input}' has already been corrected. {advice}")
    source = read_volume(task.source, task.series) if task.source else volume
    if as_dicom:
        from cbct_correction.io.dicom import export  # Image files are spared the import of pydicom.

        export.source_slices(source)

    guide = None
    if task.planning:
        progress(0.05, "Reading the planning CT")
        guide = task.planning.read(source)
    progress(0.1, "Loading the model")
    with ThreadPoolExecutor(1) as thread:  # Importing torch leaves the other cores idle.
        state = thread.submit(CorrectionState, volume.image)
        from cbct_correction.correction.pipeline import run_correction

        model = setup.model
    correcting = part_of(progress, 0.2 if guide else 0.5, 0.9)
    correction = run_correction(state.result(), model, setup.options, correcting, guide, bool(task.uncertainty))
    progress(0.9, "Writing the result")
    image, borrowed = correction.image, correction.borrowed
    with writing_uncertainty(correction.uncertainty, task.uncertainty):
        if not as_dicom:
            write_volume(image, task.output, borrowed)
            return CorrectedScan(replace(source, image=volume.image), correction, "")
        if task.source:
            export.check_pairing(image, source, task.patient_only)
        written = export.write_dicom(
            image, source, task.output, setup.equipment, setup.allow_truncated, borrowed, task.patient_only
        )
    record = replace(correction.record, notes=correction.record.notes + written.notes)
    return CorrectedScan(replace(source, image=volume.image), replace(correction, record=record), written.contents)
