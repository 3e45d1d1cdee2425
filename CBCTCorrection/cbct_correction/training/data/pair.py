"""One case at the scan's resolution: the CBCT as `correct` sees it, the CT on its voxels, and where they agree."""

from concurrent.futures import ThreadPoolExecutor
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
from cbct_correction.io.quiet import quietly
from cbct_correction.io.reading import read_volume
from cbct_correction.io.record import Record
from cbct_correction.registration.alignment import Alignment, check_alignment

_CLEAR_AIR_HU, _HAZY_AIR_HU = -900, -700
_SLAB_SLICES, _THREADS = 8, 2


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
    """Works a slab at a time, so that no whole volume is ever held as floats."""
    files = case.files()
    whole, reference = _read_scan(files["cbct"], original=True), _read_scan(files["ct"], original=False)
    if (alignment := check_alignment(whole, reference) if check else Alignment()).problem:
        raise CBCTError(f"Its CBCT and CT are not aligned: {alignment.problem}.")
    scan = whole.cropped(bounding_box(whole.hu > AIR_HU))
    mask = _read_mask(files["mask"], scan.grid) if "mask" in files else None
    pair = TrainingPair(
        scan.grid, scan.hu, np.empty_like(scan.hu), np.empty_like(scan.hu, bool), np.empty_like(scan.hu, bool), {}
    )

    def fill(first: int) -> None:
        slab = slice(first, first + _SLAB_SLICES)
        grid, cbct = scan.grid.cropped((slab, slice(None), slice(None))), scan.hu[slab].astype(np.float32)
        nearby, field = reference.around(grid.corners(), reference.grid.spacing_mm.max()), scanned_voxels(cbct)
        ct = resample(nearby.hu.astype(np.float32), nearby.grid, grid)
        left_out = field & ~reached(ct)
        ct = np.where(field & ~left_out, ct, np.float32(AIR_HU))
        if not keep_mismatch:
            left_out |= mismatched_gas(cbct, ct, grid.spacing_mm)
        if mask is not None:  # The air around a mask still counts, or a network could draw anything there.
            left_out |= ~mask[slab] & ((ct > _CLEAR_AIR_HU) | (cbct > _HAZY_AIR_HU))
        pair.ct[slab], pair.left_out[slab] = np.rint(ct), left_out
        pair.scored[slab] = body_mask(ct > SKIN_HU, grid.spacing_mm) & ~left_out

    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(fill, range(0, len(scan.hu), _SLAB_SLICES)))
    if not pair.scored.any():
        raise CBCTError("Its CBCT, its CT and any mask have no tissue in common.")
    if check:
        width_mm, cut = case.width() or body_width(reference, pair.scored, pair.grid)
        pair.facts.update(ct_digest=checksum(reference.hu), cbct_digest=checksum(whole.hu), voxels=scan.hu.size)
        pair.facts.update(width_mm=width_mm, width_is_cut=cut, loose_mm=alignment.offset_mm if alignment.note else 0)
    return pair


def _read_scan(path: Path, original: bool) -> Scan:
    image = read_volume(path).image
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
        with quietly():
            image = read_image_file(path, extension)
    except CBCTError as error:
        raise CBCTError(f"Cannot read its {path.name}. {error}") from error
    return resample(sitk.GetArrayViewFromImage(image) > 0, VoxelGrid.of(image), grid)
