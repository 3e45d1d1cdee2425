"""Shading correction from soft-tissue segmentation. It needs neither training nor a CT.

Fat and muscle should each have one value throughout the body. Segmenting them and fitting a smooth field to their
departure from those values take turns, with a field that is stiff at first.
"""

from itertools import combinations_with_replacement

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from cbct_correction.comparison.binned import Binned
from cbct_correction.errors import CBCTError
from cbct_correction.image.filters import eroded
from cbct_correction.image.masks import relative_density, tissue_density
from cbct_correction.image.units import to_density, to_hu

FAT_HU, MUSCLE_HU = -100, 45

_STEP_MM = 4.0
_LEVELS = np.log(to_density(np.array([[FAT_HU], [MUSCLE_HU]], np.float32)))
_SHARES = np.array([[0.35], [0.65]], np.float32)
_OTHER_TISSUE = 0.6
"""The likelihood of any log density being neither fat nor muscle, such as bone or the edge of gas."""
_SPREADS = (0.2, 0.12, 0.08, 0.06, 0.05, 0.05, 0.04, 0.04)
_SIGMAS_MM = (40, 30, 30, 20, 20, 15, 15)
_FITTED_VOXELS = 20_000


def correct_shading(cbct: sitk.Image) -> sitk.Image:
    """The corrected `cbct`, as int16 HU on its grid.

    Raises:
        CBCTError: The image is not in HU, or holds too little soft tissue.

    Example:
        >>> corrected = correct_shading(read_volume("cbct.nrrd").image)
    """
    scan = Binned(cbct, _STEP_MM)
    hu = to_hu(scan.density)
    solid = (relative_density(hu, scan.spacing_mm) > 0.7) & (scan.density > 0.3 * tissue_density(hu))
    tissue = eroded(solid, (0, 1, 1))
    if tissue.sum() < 100:
        raise CBCTError("The scan holds too little soft tissue to estimate its shading from.")
    log = np.log(scan.density[tissue])
    field = _polynomial_field(log, tissue)
    for sigma_mm in _SIGMAS_MM:
        error, weight, _ = _segment(log - field[tissue], _SPREADS[-1])
        total, known = (_blurred(values, tissue, sigma_mm / scan.spacing_mm) for values in (error * weight, weight))
        field += total / (known + 0.02)
    return scan.corrected(np.exp(-field))


def _segment(log: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Each voxel's departure from its tissue, its chance of being fat or muscle, and how well all fit the two."""
    errors = log - _LEVELS
    chances = _SHARES * np.exp(-0.5 * np.minimum((errors / spread) ** 2, 60)) / spread
    soft = chances.sum(0)
    either = soft + _OTHER_TISSUE
    return (chances * errors).sum(0) / soft, soft / either, float(np.log(either).mean())


def _polynomial_field(log: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """Cupping and tilt. Most of a body may be muscle or may be fat, so both readings are tried."""
    axes = np.meshgrid(
        *(np.linspace(-1, 1, size, dtype=np.float32) for size in tissue.shape), indexing="ij", sparse=True
    )
    square = axes[1] ** 2 + axes[2] ** 2
    terms = [a * b for a, b in combinations_with_replacement([np.ones(1, np.float32), *axes], 2)]
    terms += [square * square, square * axes[1], square * axes[2]]
    chosen = slice(None, None, 1 + len(log) // _FITTED_VOXELS)
    basis = np.column_stack([np.broadcast_to(term, tissue.shape)[tissue][chosen] for term in terms]).astype(float)
    log = log[chosen]

    def solve(error: np.ndarray, weight: np.ndarray) -> np.ndarray:
        weighted = basis.T * weight  # The ridge keeps terms that the body does not determine at nothing.
        return np.linalg.solve(weighted @ basis + 1e-4 * len(log) * np.eye(len(terms)), weighted @ error)

    def refined(start: np.ndarray, spreads: tuple[float, ...]) -> tuple[np.ndarray, float]:
        for spread in spreads:
            error, weight, fit = _segment(log - basis @ start, spread)
            start = start + solve(error, weight)
        return start, fit

    constant = np.eye(len(terms))[0]
    rough = refined(constant * np.median(log), _SPREADS[:3])[0]
    best = max((refined(rough + constant * shift, _SPREADS[3:] * 2) for shift in (-0.05, 0, 0.08)), key=lambda r: r[1])
    field = sum((np.float32(weight) * term for weight, term in zip(best[0], terms, strict=True)), np.zeros_like(square))
    return field.clip(field[tissue].min(), field[tissue].max())


def _blurred(values: np.ndarray, where: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    volume = np.zeros(where.shape, np.float32)
    volume[where] = values
    return ndimage.gaussian_filter(volume, sigma, mode="reflect", truncate=2.5)
