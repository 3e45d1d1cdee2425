"""From the values that a file stores to Hounsfield units."""

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.image.units import AIR_HU

_HIGHEST_HU = np.iinfo(np.int16).max
_FAINTEST_BODY_HU = -700
_DARKEST_AIR_HU = -1300


def as_hounsfield(stored: np.ndarray, dtype: type = np.float32) -> tuple[np.ndarray, bool]:
    """Axial slices in HU, with every kind of padding as air. Also tells if they were HU + 1000."""
    lowest, highest = float(np.fmin.reduce(stored, axis=None)), float(np.fmax.reduce(stored, axis=None))
    if not highest > lowest:
        raise CBCTError("The image is empty: all its voxels have the same value.")
    shifted = lowest >= 0
    if highest - lowest < 300 or -300 < lowest < 0:
        raise CBCTError(
            f"The image's values ({lowest:g} to {highest:g}) are not Hounsfield units: "
            "air must be near -1000 and water near 0, or air at 0 with no negative values."
        )
    hu: np.ndarray = np.empty(stored.shape, dtype)
    # Scalars are slower.
    air, ceiling = (np.full(stored.shape[1:], value, np.int16) for value in (AIR_HU, _HIGHEST_HU))
    for source, plane in zip(stored, hu, strict=True):
        floored = np.fmax(source + air if shifted else source, air)  # fmax also replaces NaN
        np.minimum(floored, ceiling, out=plane, casting="unsafe")
        _clear_padding(plane)
    _check_for_body(hu)
    return hu, shifted


def as_measured(stored: np.ndarray) -> tuple[np.ndarray, bool]:
    """Like `as_hounsfield`, for measuring: nothing is clipped, and a crop with no air in it is taken as it is."""
    with np.errstate(over="ignore"):
        hu = np.array(stored, dtype=np.float32, order="C")
    lowest = np.fmin.reduce(stored, axis=None)
    shifted = bool(lowest >= 0 and _typical_tissue(hu, _FAINTEST_BODY_HU - AIR_HU) > 550)
    for plane in hu:
        if shifted:
            plane += AIR_HU
        if stored.dtype.kind == "f":
            plane[~np.isfinite(plane)] = AIR_HU
        corner = plane[0, 0]
        if corner < _DARKEST_AIR_HU or (corner > _FAINTEST_BODY_HU and (shifted or lowest < _FAINTEST_BODY_HU)):
            _clear_padding(plane)
    return hu, shifted


def _clear_padding(plane: np.ndarray) -> None:
    """A value that fills all four corners is not anatomy, whatever it is. That covers blank slices too."""
    corners = ([0, 0, -1, -1], [0, -1, 0, -1])
    value = plane[0, 0]
    if value != AIR_HU and (plane[corners] == value).all():
        from scipy import ndimage  # Most scans never get here, and are spared its slow import.

        regions, _ = ndimage.label(plane == value)
        plane[np.isin(regions, regions[corners], kind="table")] = AIR_HU


def _check_for_body(hu: np.ndarray) -> None:
    typical = _typical_tissue(hu, _FAINTEST_BODY_HU)
    if np.isnan(typical):
        raise CBCTError(f"The image is empty: it holds nothing denser than {_FAINTEST_BODY_HU} HU.")
    if typical > 850:
        raise CBCTError(f"The image's values are not Hounsfield units: its tissue would be at {typical:.0f} HU.")
    sample = hu[:, ::4, ::4]
    scanned = sample[sample > AIR_HU]
    # Shading can darken HU + 1000 enough to pass for bone. In HU, the skin and the fat are negative.
    if scanned.min() >= 0 and (scanned > _FAINTEST_BODY_HU - AIR_HU).mean() > 0.2:
        raise CBCTError("The image's values are not Hounsfield units: they look like HU + 1000 with negative padding.")


def _typical_tissue(values: np.ndarray, faintest: float) -> float:
    sample = values[:, ::4, ::4]
    body = sample[sample > faintest]
    return float(np.median(body)) if body.size else np.nan
