"""Exports a corrected volume as DICOM, once it is sure to belong to the series whose identity it takes."""

import itertools
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.errors import CBCTError
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.hounsfield import as_release_0_2_read
from cbct_correction.image.orientation import axial, oriented_like
from cbct_correction.image.scan import Scan
from cbct_correction.image.structure import Structure
from cbct_correction.io.atomic import filling
from cbct_correction.io.checksums import checksum
from cbct_correction.io.dicom.companion_copies import CompanionWriter
from cbct_correction.io.dicom.companions import find_companions
from cbct_correction.io.dicom.ct_series import series_header, write_slices
from cbct_correction.io.dicom.files import damage_as_error
from cbct_correction.io.dicom.rtstruct_writing import write_structures
from cbct_correction.io.dicom.slices import DicomSlice
from cbct_correction.io.formats import image_extension, mask_beside
from cbct_correction.io.image_files import read_image_file
from cbct_correction.io.quiet import quietly
from cbct_correction.io.reading import Volume
from cbct_correction.io.record import GridExtension, Record
from cbct_correction.options.correction import EquipmentOptions

BORROWED_ROI = "Borrowed from CT"
_MAX_SHIFT_VOXELS = 0.5  # Programs round a grid differently. The slices are written at the source's own positions.


@dataclass(frozen=True)
class DicomExport:
    contents: str
    """What was written, as in "93 CT slices, 1 RTSTRUCT"."""
    notes: tuple[str, ...]
    """Sentences on what was not carried over."""


def source_slices(volume: Volume) -> tuple[DicomSlice, ...]:
    """The slices of the series that gives an export its identity. Raises `CBCTError` if `volume` cannot."""
    if volume.source is None:
        raise CBCTError(
            f"'{volume.path}' is not DICOM, so it names no patient for a DICOM folder. "
            "Give the scan's DICOM series with --source, or end the output's name in .nrrd."
        )
    if Record.of(volume.image):
        raise CBCTError("The DICOM series has already been corrected. Use the original scan.")
    volume.check_even_slices()
    return volume.source


def check_pairing(image: sitk.Image, source: Volume, patient_only: bool) -> None:
    """Raises `CBCTError` unless `image` is the unedited correction of `source`, in its place.

    Different scans share one grid, so the checksums of the voxels decide. With `patient_only`, any source will do.
    """
    record = _record_of(image)
    slices = axial(image)
    voxels, whole = sitk.GetArrayViewFromImage(slices), sitk.GetArrayFromImage(sitk.Cast(slices, sitk.sitkInt16))
    if checksum(whole) != record.checksum or not np.array_equal(voxels, whole):
        raise CBCTError("The volume was edited or resampled after its correction. Correct the scan again.")
    if patient_only:
        return
    scan = axial(source.image)
    if not _is_scan_of(record, scan):
        raise CBCTError(
            "The volume was not corrected from this DICOM series. Choose the scan's own series; "
            "if it has none, take only the patient and study (--patient-only)."
        )
    start = GridExtension.parse(record.extension).start if record.extension else (0, 0, 0)
    for corner in itertools.product(*((0, count - 1) for count in scan.GetSize())):
        index = scan.TransformPhysicalPointToContinuousIndex(
            slices.TransformIndexToPhysicalPoint(np.add(corner, start).tolist())
        )
        if np.abs(np.subtract(index, corner)).max() > _MAX_SHIFT_VOXELS:
            raise CBCTError("The volume was moved away from its DICOM series. Correct the scan as it was acquired.")


def read_borrowed(image: sitk.Image, path: Path, named: Path | None) -> sitk.Image | None:
    """The mask that belongs to the volume from `path`, on its grid, if that volume is extended."""
    if not (extension := _record_of(image).extension):
        if named:
            raise CBCTError("--borrowed is for a volume that was written with --extend.")
        return None
    if not (file := named or mask_beside(path)).is_file():
        raise CBCTError(f"The volume is extended, and its mask of borrowed voxels is not at '{file}'. Give --borrowed.")
    mask = read_image_file(file, image_extension(file) or ".nrrd")
    mask = sitk.Resample(mask != 0, image, interpolator=sitk.sitkNearestNeighbor)
    slices = axial(mask)
    if checksum(sitk.GetArrayViewFromImage(slices)) != GridExtension.parse(extension).mask_checksum:
        raise CBCTError("The mask of borrowed voxels was edited or moved, or belongs to another volume.")
    return mask


def write_dicom(
    image: sitk.Image,
    source: Volume,
    folder: Path,
    equipment: EquipmentOptions,
    allow_truncated: bool,
    borrowed: sitk.Image | None = None,
    patient_only: bool = False,
) -> DicomExport:
    """Writes the corrected `image` and the companions of its scan, whole or not at all.

    With `patient_only`, the volume is not the scan `source`, and shares only its patient and study.
    """
    record, slices = _record_of(image), source_slices(source)
    if record.truncated and not allow_truncated:
        raise CBCTError(
            "The field of view cuts the body"
            + " in the planning CT too" * bool(record.extension)
            + ", so a dose calculated on this scan would be wrong. "
            "Add --allow-truncated to write it as DICOM all the same, marked TRUNCATED."
        )
    image = oriented_like(image, source.image)
    axes = np.reshape(image.GetDirection(), (3, 3))
    if patient_only and not np.allclose(axes.T @ axes, np.eye(3), atol=1e-4):
        raise CBCTError("The volume's axes are sheared, which a CT series cannot describe.")
    own = () if patient_only else slices
    first = round(image.TransformPhysicalPointToContinuousIndex(source.image.GetOrigin())[2]) if own else 0
    with quietly(), damage_as_error("source"):
        companions, notes = find_companions(source) if own else ([], [])
    with quietly(), damage_as_error("source"), filling(folder) as draft:
        header = series_header(slices, record, equipment, own=bool(own))
        images = write_slices(image, header, own, draft, first)
        written = Counter({"CT slices": len(images)})
        if own:
            writer = CompanionWriter(own, header, images, equipment, first)
            written.update(writer.write(found, draft, n) for n, found in enumerate(companions, 1))
            notes += writer.notes
        if borrowed is not None:
            mask = oriented_like(borrowed, source.image)
            grid = VoxelGrid.of(mask)
            region = Structure.from_mask(BORROWED_ROI, sitk.GetArrayViewFromImage(mask), grid)
            write_structures([region], BORROWED_ROI, grid, header, images, equipment, draft / "RTSTRUCT.borrowed.dcm")
            written["RTSTRUCT"] += 1
    return DicomExport(", ".join(f"{count} {kind}" for kind, count in written.items()), tuple(notes))


def _is_scan_of(record: Record, scan: sitk.Image) -> bool:
    if checksum(Scan.cleaned(scan).hu) == record.scan_checksum:
        return True
    return checksum(as_release_0_2_read(sitk.GetArrayViewFromImage(scan))) == record.scan_checksum


def _record_of(image: sitk.Image) -> Record:
    if (record := Record.of(image)) and record.checksum:
        return record
    raise CBCTError(
        "The volume holds no record of a correction: it is not corrected, or was saved as NIfTI or by another "
        "program. Correct the scan again and export that."
    )
