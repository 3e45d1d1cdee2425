"""From the values that a file stores to Hounsfield units, and the refusal of values that are not a CT's."""

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.image.padding import clear_padding, clear_zero_border
from cbct_correction.image.units import AIR_HU

FAINTEST_BODY_HU = -700

_HIGHEST_HU = np.iinfo(np.int16).max
_BRIGHTEST_AIR_HU, _DARKEST_AIR_HU = -300, -1300
_BONE_HU = 550
"""Tissue that is typically above this is bone, or is stored with an offset."""
_DARKEST_STORED_TISSUE = 450
"""With an offset, water is stored near 1000, but a large patient on an uncalibrated CBCT reads only half of that."""
_SAMPLE_VOXELS = 200_000
_PADDED_OFFSET = "they look like HU + 1000 with negative padding"


def as_hounsfield(stored: np.ndarray, dtype: type = np.float32, clipped: bool = False) -> tuple[np.ndarray, int]:
    """Axial slices in HU with every kind of padding as air, and the offset that they were stored with.

    The offset is 0, 1000 or 1024. With `clipped`, nothing is darker than air, as the networks expect, and the scan
    must show both air and a body. Raises `CBCTError` for values that are not a CT's, such as MR, PET or dose.
    """
    lowest = float(np.fmin.reduce(stored, axis=None))
    offset = _offset(_sample(stored)) if lowest >= 0 else 0
    has_air = lowest <= _BRIGHTEST_AIR_HU or offset > 0
    if not has_air and (clipped or not _is_crop(_sample(stored))):
        raise _not_hounsfield(stored, "air must be near -1000 and water near 0, or both 1000 higher")
    hu = _converted(stored, offset, dtype, clipped, has_air)
    if has_air and not offset:
        clear_zero_border(hu)
    sample = _sample(hu)
    if clipped and not (sample > FAINTEST_BODY_HU).any():
        raise CBCTError(f"The image is empty: it holds nothing denser than {FAINTEST_BODY_HU} HU.")
    if has_air and (problem := _problem_with_offset(sample) if offset else _problem_without_offset(sample, stored)):
        raise _not_hounsfield(stored, problem)
    return hu, offset


def as_release_0_2_read(stored: np.ndarray) -> np.ndarray:
    """The HU from which release 0.2.0 took a scan's checksum. It knew neither HU + 1024 nor a border of zeros."""
    return _converted(stored, 1000 * bool(np.fmin.reduce(stored, axis=None) >= 0), np.float32, True, True)


def _converted(stored: np.ndarray, offset: int, dtype: type, clipped: bool, has_air: bool) -> np.ndarray:
    hu: np.ndarray = np.empty(stored.shape, dtype)
    for source, plane in zip(stored, hu, strict=True):
        values = source.astype(np.result_type(source, np.float32)) - offset
        if clipped:
            plane[:] = np.minimum(np.fmax(values, AIR_HU), _HIGHEST_HU)  # fmax also replaces NaN.
        else:
            plane[:] = np.where(np.abs(values) <= np.finfo(np.float32).max, values, AIR_HU)
        # Air that reads a little off is left for a measurement to show.
        if has_air and (clipped or not _DARKEST_AIR_HU <= plane[0, 0] <= FAINTEST_BODY_HU):
            clear_padding(plane)
    return hu


def _sample(values: np.ndarray) -> np.ndarray:
    """Whole rows, evenly spread over the volume."""
    step = int(np.sqrt(values.size / _SAMPLE_VOXELS)) or 1
    with np.errstate(over="ignore"):
        return values[:: min(step, 1 + len(values) // 32), ::step].reshape(-1, values.shape[2]).astype(np.float32)


def _typical(tissue: np.ndarray) -> float:
    return float(np.median(tissue)) if tissue.size else np.nan


def _share_near(tissue: np.ndarray, typical: float) -> float:
    """The share within a quarter of the typical value. It is over 0.8 in a CT, and over 0.6 in most CBCTs."""
    return np.count_nonzero(np.abs(tissue - typical) < typical / 4) / max(tissue.size, 1)


def _offset(sample: np.ndarray) -> int:
    """For an image with no negative values: 1024 if its air peaks near 24, 0 if its tissue is too dark, else 1000."""
    if not _typical(sample[sample > FAINTEST_BODY_HU + 1000]) > _DARKEST_STORED_TISSUE:
        return 0
    air = sample[(sample > 0) & (sample < 100)]  # Zero is padding, or air that was clipped.
    below, near, above = np.histogram(air, (0, 12.5, 36.5, 60.5))[0]
    peaks = near > max(2 * below, above) and near > 0.1 * np.count_nonzero(sample < 100)
    return 1024 if peaks and abs(np.median(air[air < 61]) - 24) <= 5 else 1000  # Haze in a CBCT can peak nearby.


def _is_crop(sample: np.ndarray) -> bool:
    """Whether an image with no air can be soft tissue in HU. MR, PET, dose and attenuation have a background at 0."""
    low, high = np.nanpercentile(sample, (5, 99))
    return bool((low < -1 or low > high / 20) and np.mean(sample > _BONE_HU) < 0.1)


def _problem_with_offset(sample: np.ndarray) -> str:
    """Why an image that was taken for HU + 1000 is no CT, if it is none.

    In a CT most tissue is close to water, and fat is darker than muscle. In MR, fat is the brightest tissue.
    """
    density = sample - AIR_HU
    body = sample > FAINTEST_BODY_HU
    tissue = density[body]
    typical = _typical(tissue)
    has_bone = np.percentile(tissue, 99.5) > 1.2 * typical
    # Only a patient makes a CBCT very dark, and a patient has bones.
    if typical > 1850 or _share_near(tissue, typical) < 0.4 or (typical < _BONE_HU and not has_bone):
        return "its tissue is not close to water, as in MR, PET or dose"
    rows = np.flatnonzero(body.any(1))
    under_skin = density[rows, np.minimum(body[rows].argmax(1) + 1, body.shape[1] - 1)]
    bright_rind = np.percentile(under_skin, 75) > 1.35 * typical and np.mean(tissue > 1.4 * typical) > 0.2
    inside = density[_spanned(body)]
    dark_share = np.mean((inside > 0.15 * typical) & (inside < 0.7 * typical))
    if bright_rind or (dark_share > 0.25 and not has_bone):
        return "fat is its brightest tissue, as in MR"
    return ""


def _problem_without_offset(sample: np.ndarray, stored: np.ndarray) -> str:
    """Why an image that was taken for HU is not, if it is not. Negative padding can make HU + 1000 pass for HU.

    The body then looks like solid, even bone, and the air around it like water. Real bone varies more, or is hollow.
    """
    tissue, scanned = sample[sample > FAINTEST_BODY_HU], sample[sample > AIR_HU]
    is_dense = sample > FAINTEST_BODY_HU + 1000
    dense = sample[is_dense]
    negative = (raw := _sample(stored))[raw < 0]
    if _typical(dense) > _BONE_HU and negative.size and negative.max() < _DARKEST_AIR_HU:  # padding, but no air
        return _PADDED_OFFSET
    if dense.size <= 0.2 * tissue.size or _typical(dense) < _BONE_HU:
        return ""
    if _typical(tissue) > 2000:
        return f"its tissue would be at {_typical(tissue):.0f} HU"
    if is_dense[_spanned(is_dense)].mean() < 0.4:  # a skull
        return ""
    like_water_and_air = _share_near(dense, _typical(dense)) > 0.6 or np.mean(np.abs(tissue) < 100) > 0.1
    if like_water_and_air and (scanned.min() >= 0 or _typical(tissue) > 850):
        return _PADDED_OFFSET
    return ""


def _spanned(mask: np.ndarray) -> np.ndarray:
    """In each row, everything from the mask's first pixel to its last."""
    return np.logical_or.accumulate(mask, 1) & np.logical_or.accumulate(mask[:, ::-1], 1)[:, ::-1]


def _not_hounsfield(stored: np.ndarray, reason: str) -> CBCTError:
    lowest, highest = np.fmin.reduce(stored, axis=None), np.fmax.reduce(stored, axis=None)
    return CBCTError(f"The image's values ({lowest:g} to {highest:g}) are not Hounsfield units: {reason}.")
