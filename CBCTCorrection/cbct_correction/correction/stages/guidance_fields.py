"""What the planning CT says of a scan's values: three smooth fields, fitted only where both show the same tissue."""

import numpy as np
import torch
from scipy import ndimage

from cbct_correction.image.filters import dilated, eroded, opened, smoothed
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.masks import body_mask
from cbct_correction.image.resampling import applied, averaging, interpolating, regridded
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU, to_density, to_hu
from cbct_correction.models.inference.metal import keep_metal
from cbct_correction.registration.coarse_pair import CoarsePair
from cbct_correction.registration.deformation import Deformation

_FAT, _ORGAN, _ENHANCED, _BONE = 0.85, 1.06, 1.16, 1.1
"""Densities. Soft tissue that is denser than an organ holds contrast agent, which is gone by the day of treatment."""
_WIDTHS_MM = (40, 40, 24, 24, 16, 16, 12, 12)
"""From wide to narrow, so that a change of anatomy stands out from the fit before the fit could follow it."""
_SAME_TISSUE = 0.06
"""By which two views of one tissue may differ, or more in a streaky scan. Fat and muscle are 0.14 apart."""
_STREAKY_WIDTH_MM = 24
_SAME_LUNG, _MOST_IN_LUNG = 0.08, 0.035
"""Lung that differs by more than the first has changed. The second moves it by 30 HU at most."""
_LEAST_CHANGES, _SMALLEST_ORGAN_ML, _SHARP_BORDER = (0.045, 0.03, 0.03), 40.0, 0.43
"""An organ has changed if it differs by this share, and the difference correlates this well with its outline."""
_RIM_MM, _AIR_MM, _BONE_MM = 5.0, 10.0, 30.0
_BAND_MM = np.array([2.0, 50.0, 50.0])


def fit_fields(pair: CoarsePair, deformation: Deformation, model_gain: np.ndarray) -> np.ndarray:
    """On the pair's grid: the logarithm of a gain, an offset for air, and a slope for bone.

    `model_gain` is the logarithm of the gain that the model has applied already.
    """
    ct, shared = pair.reference(deformation)
    solid = shared & (pair.relative(pair.density, shared) > 0.7) & (ct > 0.8)
    log_gain, changed = _log_gain(pair.density, ct, solid, pair.grid, model_gain)
    scan = pair.density * np.exp(log_gain)
    slope = _slope(scan, ct, solid & ~changed, pair.grid) * ~changed  # Contrast agent is as dense as bone.
    return np.stack([log_gain, _offset(scan, ct, shared, pair.grid), slope])


def apply_fields(scan: Scan, measured: np.ndarray, fields: np.ndarray, coarse: VoxelGrid) -> None:
    """In place. At each place the result rises with the input, so it cannot hold the CT's structures."""
    z, y, x = interpolating(coarse, scan.grid)
    for index in np.flatnonzero(measured.any((1, 2))):
        log_gain, offset, slope = applied((z[index : index + 1], y, x), fields)[:, 0]
        hu = scan.hu[index].astype(np.float32)
        density = to_density(hu) * np.exp(log_gain)
        density += offset * _airiness(density) * measured[index] + slope * _boniness(density)
        corrected = torch.from_numpy(to_hu(density).clip(min=AIR_HU))
        scan.hu[index] = keep_metal(corrected, torch.from_numpy(hu)).round_().numpy()


def _log_gain(
    scan: np.ndarray, ct: np.ndarray, solid: np.ndarray, grid: VoxelGrid, model_gain: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A robust fit to the soft tissue, with Tukey's biweight, and the organs that were left out of it."""
    soft = eroded(solid, (0, 1, 1)) & (ct > _FAT) & (ct < _ENHANCED)
    if not soft.any():
        return np.zeros_like(scan), soft
    left = np.log(np.maximum(ct, 0.05) / np.maximum(scan, 0.05))
    changed = _changed_organs(left, model_gain, soft, grid)
    changed &= 2 * (soft & changed).sum() < soft.sum()  # Most of the tissue is the reference for the rest.
    soft &= ~changed
    agent, washed_out = np.log(np.maximum(ct / _ORGAN, 1)), 0.0
    rim = (1 - applied(averaging(grid, grid, _RIM_MM), solid.astype(np.float32))).clip(max=0.6)
    gain = np.full_like(scan, np.median(left[soft]))
    left -= gain
    for narrowest_mm in _WIDTHS_MM:
        allowed = max(_SAME_TISSUE, 5 * float(np.median(abs(left[soft]))))
        # Among streaks a lesion no longer stands out, so only a fit that is too wide to follow it keeps it.
        width_mm = max(narrowest_mm, _STREAKY_WIDTH_MM) if allowed > _SAME_TISSUE else narrowest_mm
        same = soft * (1 - (left / allowed) ** 2).clip(min=0) ** 2
        if width_mm >= 16:
            # An organ's border tells how much of its enhancement the scan lacks, whatever the shading there.
            border, jump = (part - _fitted(part, same, grid, 10, doubt=1e-4) for part in (agent, left))
            more = float((same * border * jump).sum() / ((same * border**2).sum() + 1e-3))
            more = min(max(more, -washed_out), 1 - washed_out)
            left, washed_out = left - more * agent, washed_out + more
        step = _fitted(left, same, grid, width_mm)
        if width_mm <= 24:  # Shading is steep only at the skin, at the field's edge and from slice to slice.
            step += rim * _fitted(left - step, same, grid, 20, rim, doubt=1e-3)
            step += _fitted(left - step, same, grid, _BAND_MM)
        gain, left = gain + step, left - step
    if changed.any():  # The model may have taken the change for shading, so its gain there is replaced too.
        inside = (2 * applied(averaging(grid, grid, 4), changed.astype(np.float32))).clip(max=1)
        gain += inside * (_trend(gain + model_gain, same, grid, 30) - model_gain - gain)
    return gain, changed


def _changed_organs(left: np.ndarray, model_gain: np.ndarray, soft: np.ndarray, grid: VoxelGrid) -> np.ndarray:
    """Large regions whose density is no longer the CT's, such as a fatty liver or a bladder full of contrast agent.

    They stand out from the broad trend of the uncorrected scan, and unlike shading they do so with a sharp border.
    """
    ratio, changed = left + model_gain, np.zeros_like(soft)
    trend, jump = _trend(model_gain, soft, grid, 60) + np.median(left[soft]), (ratio - smoothed(ratio, soft, 2.0))[soft]
    for least in _LEAST_CHANGES:
        excess = smoothed(ratio - trend, soft, 1.0)
        for sign in (1, -1):
            labels, _ = ndimage.label(opened(soft & (sign * excess > least), (1, 2, 2)))
            sizes_ml = np.bincount(labels.ravel())[1:] * grid.spacing_mm.prod() / 1000
            for organ in (labels == label for label in 1 + np.flatnonzero(sizes_ml > _SMALLEST_ORGAN_ML)):
                border = (organ - smoothed(organ, soft, 2.0))[soft]
                near = abs(border) > 0.1
                if near.sum() > 100 and sign * np.corrcoef(border[near], jump[near])[0, 1] > _SHARP_BORDER:
                    changed |= dilated(organ, (1, 2, 2))
        suspect = dilated(opened(soft & (abs(excess) > min(_LEAST_CHANGES)), (1, 2, 2)), (2, 2, 2))
        trend = _trend(ratio, soft & ~suspect, grid, 40)
    return changed


def _offset(scan: np.ndarray, ct: np.ndarray, shared: np.ndarray, grid: VoxelGrid) -> np.ndarray:
    """Scatter fills air in. Breathing and disease change lung, so there only a small difference is taken for it."""
    air = eroded(shared & (ct < 0.04) & (scan < 0.6), (0, 1, 1))
    offset = np.zeros_like(scan)
    for width_mm in (30, _AIR_MM, _AIR_MM):
        offset += _fitted(ct - scan - offset * _airiness(scan), air, grid, width_mm, _airiness(scan), 0.003)
    lung = eroded(body_mask(ct > 0.5, grid.spacing_mm) & (ct > 0.04) & (ct < 0.6), (0, 1, 1))
    near_lung = (20 * applied(averaging(grid, grid, 5), lung.astype(np.float32))).clip(max=1)
    unchanged = (lung & shared) * (1 - ((ct - scan) / _SAME_LUNG) ** 2).clip(min=0) ** 2
    in_lung = _fitted(ct - scan, unchanged, grid, 30, _airiness(scan), 0.003).clip(-_MOST_IN_LUNG, _MOST_IN_LUNG)
    return (1 - near_lung) * offset.clip(-0.4, 0) + near_lung * in_lung


def _slope(scan: np.ndarray, ct: np.ndarray, solid: np.ndarray, grid: VoxelGrid) -> np.ndarray:
    """How much denser bone should be, from totals around the bones, which neither blur nor a misfit changes."""
    bone = dilated((ct > 1.25) & (scan > 1.2), (1, 1, 1)) & solid & ~dilated(np.maximum(ct, scan) > 2.7, (2, 2, 2))
    own = _boniness(scan) + 1e-3
    return _fitted((_boniness(ct) - own) / own, bone * own, grid, _BONE_MM, doubt=2e-4).clip(-0.5, 0.6)


def _airiness(density: np.ndarray) -> np.ndarray:
    return (1 - density / _FAT).clip(min=0)


def _boniness(density: np.ndarray) -> np.ndarray:
    return (density - _BONE).clip(min=0)


def _trend(values: np.ndarray, weights: np.ndarray, grid: VoxelGrid, width_mm: float) -> np.ndarray:
    """A smooth fit that reaches across gaps. Fitting its residual again keeps slopes and curvature."""
    trend = np.zeros_like(values)
    for _ in range(3):
        trend += _fitted(values - trend, weights, grid, width_mm, doubt=1e-4)
    return trend


def _fitted(
    values: np.ndarray,
    weights: np.ndarray,
    grid: VoxelGrid,
    width_mm: float | np.ndarray,
    shape: float | np.ndarray = 1.0,
    doubt: float = 0.01,
) -> np.ndarray:
    """The smooth factor by which `shape` best fits `values`. It falls to zero where the weight is under `doubt`."""
    coarse = regridded(grid, np.maximum(width_mm / 2, grid.spacing_mm))
    sums = np.stack([values * weights * shape, weights * shape * shape], dtype=np.float32)
    total, weight = applied(averaging(grid, coarse, width_mm), sums)
    return applied(interpolating(coarse, grid), total / (weight + doubt))
