"""The gamma index of Low et al. (1998) in three dimensions, by PyMedPhys."""

from importlib.util import find_spec

import numpy as np

CUTOFF = 0.1
"""Of the highest planned dose. What gets less is not compared."""
_MOST_POINTS = 20_000
"""A random sample of this size gives a pass rate near 95% to within 0.3 points, 19 times in 20."""
_SEARCH_STEPS = 5
MISSING_NOTE = "Gamma was not measured. It needs PyMedPhys, which installs on Python 3.12 and older."


def available() -> bool:
    return bool(find_spec("pymedphys"))


def pass_rate(
    planned: np.ndarray, today: np.ndarray, tissue: np.ndarray, spacing_mm: np.ndarray, percent: float, mm: float
) -> float | None:
    """The percentage of the voxels of `tissue` that pass, with `percent` of the highest planned dose in it.

    None if there is no such voxel, or no PyMedPhys.
    """
    highest = float(planned.max(where=tissue, initial=0))
    if not highest or not available():
        return None
    import pymedphys

    voxels = np.flatnonzero(tissue & (planned >= CUTOFF * highest))
    voxels = np.random.default_rng(0).permutation(voxels)[:_MOST_POINTS]
    # Most agree where they are. Only the others need a search, in a box around them.
    differing = voxels[abs(today.flat[voxels] - planned.flat[voxels]) > highest * percent / 100]
    if not len(differing):
        return 100.0
    reference = np.zeros_like(planned)
    reference.flat[differing] = planned.flat[differing]
    indices, margin = np.array(np.unravel_index(differing, planned.shape)), np.ceil(mm / spacing_mm).astype(int)
    box = tuple(map(slice, np.maximum(indices.min(1) - margin, 0), indices.max(1) + margin + 1))
    axes = tuple(np.arange(count) * step for count, step in zip(reference[box].shape, spacing_mm, strict=True))
    gamma = pymedphys.gamma(
        axes,
        reference[box],
        axes,
        today[box].astype(float),
        percent,
        mm,
        lower_percent_dose_cutoff=100 * CUTOFF / 2,
        interp_fraction=_SEARCH_STEPS,
        max_gamma=1.001,
        global_normalisation=highest,
        skip_once_passed=True,
        ram_available=2**28,
        interp_algo="scipy",  # Its own needs numba.
    )
    return float(100 * (1 - np.count_nonzero(gamma > 1) / len(voxels)))
