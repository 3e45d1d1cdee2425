"""One case at the scan's resolution: the CBCT as `correct` sees it, the CT on its voxels, and where they agree."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from cbct_correction.datasets.cases import Case
from cbct_correction.errors import CBCTError
from cbct_correction.image.field_of_view.masks import scanned_voxels
from cbct_correction.image.grid import VoxelGrid, bounding_box, resample
from cbct_correction.image.masks import SKIN_HU, body_mask, mismatched_gas, reached
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU
from cbct_correction.image.width import body_width
from cbct_correction.io.checksums import checksum
from cbct_correction.io.formats import image_extension
from cbct_correction.io.image_files import read_image_file
from cbct_correction.io.reading import read_volume
from cbct_correction.io.record import Record
from cbct_correction.registration.alignment import Alignment, check_alignment

_CLEAR_AIR_HU, _HAZY_AIR_HU = -900, -700
_ALIGNMENT_MM = 2.0


@dataclass(frozen=True)
class TrainingPair:
    grid: VoxelGrid
    cbct: np.ndarray
    ct: np.ndarray
    """Both are int16 HU. The CT is air outside the CBCT's field of view."""
    left_out: np.ndarray
    """Where the CT does not tell what the CBCT should be."""
    scored: np.ndarray
    """The rest of the body."""
    facts: dict[str, Any]
    """What checking it found, as fields of `CohortPair`."""


def read_pair(case: Case, keep_mismatch: bool, check: bool = True) -> TrainingPair:
    files, facts = case.files(), {}
    whole, reference = _read_scan(files["cbct"], original=True), _read_scan(files["ct"], original=False)
    if (alignment := check_alignment(_thinned(whole), _thinned(reference)) if check else Alignment()).problem:
        raise CBCTError(f"Its CBCT and CT are not aligned: {alignment.problem}.")
    scan = whole.cropped(bounding_box(whole.hu > AIR_HU))
    grid, cbct, (ct, left_out) = scan.grid, scan.hu, _target(scan, reference)
    if not keep_mismatch:
        left_out |= mismatched_gas(cbct, ct, grid.spacing_mm)
    if "mask" in files:  # The air around a mask still counts, or a network could draw anything there.
        left_out |= ~_read_mask(files["mask"], grid) & ((ct > _CLEAR_AIR_HU) | (cbct > _HAZY_AIR_HU))
    scored = body_mask(ct > SKIN_HU, grid.spacing_mm) & ~left_out
    if not scored.any():
        raise CBCTError("Its CBCT, its CT and any mask have no tissue in common.")
    if check:
        width_mm, cut = case.width() or body_width(reference, scored, grid)
        facts = {"ct_digest": checksum(reference.hu), "cbct_digest": checksum(whole.hu), "voxels": cbct.size}
        facts |= {"width_mm": width_mm, "width_is_cut": cut, "loose_mm": alignment.offset_mm if alignment.note else 0}
    return TrainingPair(grid, cbct, ct, left_out, scored, facts)


def _thinned(scan: Scan) -> Scan:
    """Registration works on coarser voxels still, and averaging every pixel into them would double the check's time."""
    return scan.cropped(tuple(slice(None, None, max(int(_ALIGNMENT_MM / mm), 1)) for mm in scan.grid.spacing_mm))


def _target(scan: Scan, reference: Scan) -> tuple[np.ndarray, np.ndarray]:
    """The CT inside the scan's field of view, and the part of that field which the CT does not reach."""
    field, resampled, ct = scanned_voxels(scan.hu), reference.on(scan.grid), np.full_like(scan.hu, AIR_HU)
    known = field & reached(resampled)
    for plane, values, where in zip(ct, resampled, known, strict=True):
        plane[where] = np.rint(values[where])
    return ct, field & ~known


def _read_scan(path: Path, original: bool) -> Scan:
    image = (volume := read_volume(path)).image
    if original:
        volume.check_even_slices()
    if original and Record.of(image):
        raise CBCTError(f"Its {path.name} has already been corrected. Use the original scan.")
    try:
        scan = Scan.cleaned(image, compact=True)
    except CBCTError as error:
        raise CBCTError(f"{path.name}: {error}") from error
    return scan if scan.hu.dtype == np.int16 else replace(scan, hu=np.rint(scan.hu).astype(np.int16))


def _read_mask(path: Path, grid: VoxelGrid) -> np.ndarray:
    """Not with `read_volume`, which refuses a mask that covers everything."""
    try:
        if not (extension := image_extension(path)):
            raise CBCTError("It must be an image file.")
        image = read_image_file(path, extension)
    except CBCTError as error:
        raise CBCTError(f"Cannot read its {path.name}. {error}") from error
    return resample(sitk.GetArrayViewFromImage(image) > 0, VoxelGrid.of(image), grid)
