"""One case at the scan's resolution: the CBCT as `correct` sees it, the CT on its voxels, and where they agree."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cbct_correction.datasets.cases import Case
from cbct_correction.errors import CBCTError
from cbct_correction.image.field_of_view.masks import scanned_voxels
from cbct_correction.image.grid import VoxelGrid, bounding_box, resample
from cbct_correction.image.masks import SKIN_HU, body_mask, mismatched_gas, reached
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU
from cbct_correction.io.checksums import checksum
from cbct_correction.io.formats import image_extension
from cbct_correction.io.image_files import read_image_file
from cbct_correction.io.quiet import quietly
from cbct_correction.io.reading import read_volume
from cbct_correction.io.record import Record
from cbct_correction.registration.alignment import check_alignment

_CLEAR_AIR_HU, _HAZY_AIR_HU = -900, -700


@dataclass(frozen=True)
class TrainingPair:
    grid: VoxelGrid
    cbct: np.ndarray
    ct: np.ndarray
    """Air outside the CBCT's field of view."""
    left_out: np.ndarray
    """Where the CT does not tell what the CBCT should be."""
    scored: np.ndarray
    """The rest of the body."""
    ct_checksum: str
    """Of the whole CT's voxels, in whatever format it is stored."""


def read_pair(case: Case, keep_mismatch: bool, check: bool = True) -> TrainingPair:
    files = case.files()
    scan, reference = _read_scan(files["cbct"], original=True), _read_scan(files["ct"], original=False)
    if check and (problem := check_alignment(scan, reference).problem):
        raise CBCTError(f"Its CBCT and CT are not aligned: {problem}.")
    box = bounding_box(scan.hu > AIR_HU)
    grid, cbct = scan.grid.cropped(box), scan.hu[box]
    field, ct = scanned_voxels(cbct), reference.on(grid)
    left_out = field & ~reached(ct)
    ct = np.where(field & ~left_out, ct, np.float32(AIR_HU))
    if not keep_mismatch:
        left_out |= mismatched_gas(cbct, ct, grid.spacing_mm)
    if "mask" in files:  # The air around a mask still counts, or a network could draw anything there.
        left_out |= ~_read_mask(files["mask"], grid) & ((ct > _CLEAR_AIR_HU) | (cbct > _HAZY_AIR_HU))
    scored = body_mask(ct > SKIN_HU, grid.spacing_mm) & ~left_out
    if not scored.any():
        raise CBCTError("Its CBCT, its CT and any mask have no tissue in common.")
    return TrainingPair(grid, cbct, ct, left_out, scored, checksum(reference.hu))


def _read_scan(path: Path, original: bool) -> Scan:
    image = read_volume(path).image
    if original and Record.of(image):
        raise CBCTError(f"Its {path.name} has already been corrected. Use the original scan.")
    try:
        return Scan.cleaned(image)
    except CBCTError as error:
        raise CBCTError(f"{path.name}: {error}") from error


def _read_mask(path: Path, grid: VoxelGrid) -> np.ndarray:
    """Not with `read_volume`, which refuses a mask that covers everything."""
    try:
        if not (extension := image_extension(path)):
            raise CBCTError("It must be an image file.")
        with quietly():
            image = read_image_file(path, extension)
    except CBCTError as error:
        raise CBCTError(f"Cannot read its {path.name}. {error}") from error
    return resample(sitk.GetArrayViewFromImage(image) > 0, VoxelGrid.of(image), grid)
