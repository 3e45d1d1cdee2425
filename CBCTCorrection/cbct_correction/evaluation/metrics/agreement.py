"""Agreement with a reference on the same voxels: the errors in HU, PSNR, SSIM and Pearson's correlation.

PSNR and SSIM (Wang et al. 2004) have the settings of the SynthRAD2023 challenge.
"""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from cbct_correction.evaluation.metrics import MetricInputs
from cbct_correction.evaluation.rows import Limit, Row
from cbct_correction.evaluation.study import Study
from cbct_correction.evaluation.values import NotMeasurable, Value
from cbct_correction.image.filters import running
from cbct_correction.image.grid import bounding_box

FIGURES = {
    "me": ("Mean error", "HU", 1),
    "mae": ("MAE", "HU", 1),
    "median_ae": ("Median absolute error", "HU", 1),
    "iqr_ae": ("IQR of absolute error", "HU", 1),
    "psnr": ("PSNR", "dB", 2),
    "ssim": ("SSIM", "", 4),
    "ncc": ("NCC", "", 4),
}
"""The name, unit and decimals of each."""
AGREEMENT_LABELS = {key: (name + f" ({unit})" * bool(unit), digits) for key, (name, unit, digits) in FIGURES.items()}

_TISSUES = ("air", "lung", "fat", "soft tissue", "bone")
_TISSUE_EDGES_HU = (-math.inf, -950, -200, -30, 200, math.inf)
_LOW_HU, _HIGH_HU = -1024, 3000
_RANGE_HU = _HIGH_HU - _LOW_HU
_WINDOW = 7
_PAD = _WINDOW // 2

Agreement = dict[str, dict[str, Value]]


def rows(inputs: MetricInputs) -> Iterator[Row]:
    found, scored, allowed = inputs.study.once(_agreements), inputs.study.reference is not None, inputs.tolerances
    limits: dict[tuple[str, ...], Limit] = {
        ("me",): Limit(-allowed.max_me_hu, allowed.max_me_hu, required=scored),
        ("mae",): Limit(high=allowed.max_mae_hu, required=scored),
    }
    for tissue in ("all", *_TISSUES):
        where, parents = ("", ()) if tissue == "all" else (f", in {tissue}", ("tissues", tissue))
        for figure, (name, unit, digits) in FIGURES.items():
            key, values = (*parents, figure), [one[tissue][figure] for one in found]
            yield Row(f"Against the reference{where}", name, key, values, unit, digits, limits.get(key), True)


def _agreements(study: Study) -> list[Agreement]:
    return [
        dict.fromkeys(("all", *_TISSUES), dict.fromkeys(FIGURES, study.unscored.get(n, NotMeasurable("no reference"))))
        if study.reference_hu is None or n in study.unscored
        else agreement(hu, study.reference_hu, study.mask)
        for n, hu in enumerate(study.volumes)
    ]


def agreement(image: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> Agreement:
    """The `FIGURES` inside `mask`, for "all" of it and for each tissue, which the reference's HU tell."""
    box = bounding_box(mask, _PAD)
    volumes = image[box], reference[box], mask[box]
    counts = np.zeros(len(_TISSUES), int)
    for truth, inside in zip(*volumes[1:], strict=True):
        counts += np.histogram(truth[inside], _TISSUE_EDGES_HU)[0]
    sums, all_errors = np.zeros((len(_TISSUES), 10)), np.empty(counts.sum(), np.float32)
    errors = np.split(all_errors, counts.cumsum()[:-1])
    for plane, truth, inside, ssim_plane in zip(*volumes, _ssim_planes(*volumes), strict=False):
        voxels = plane[inside].astype(float), truth[inside].astype(float), ssim_plane[inside]
        for n in range(len(_TISSUES)):
            chosen = np.flatnonzero((voxels[1] >= _TISSUE_EDGES_HU[n]) & (voxels[1] < _TISSUE_EDGES_HU[n + 1]))
            x, y, ssim = (values[chosen] for values in voxels)
            error, ssim = np.abs(x - y), ssim[~np.isnan(ssim)]
            clipped = x.clip(_LOW_HU, _HIGH_HU) - y.clip(_LOW_HU, _HIGH_HU)
            products = (np.einsum("i,i", *pair) for pair in ((x, x), (y, y), (x, y), (clipped, clipped)))
            errors[n][int(sums[n, 0]) :][: len(x)] = error
            sums[n] += (len(x), x.sum(), y.sum(), *products, error.sum(), ssim.sum(dtype=float), len(ssim))
    by_tissue = dict(zip(_TISSUES, map(_figures, sums, errors), strict=True))  # first, as the quartiles reorder them
    return {"all": _figures(sums.sum(0), all_errors)} | by_tissue


def _figures(sums: np.ndarray, errors: np.ndarray) -> dict[str, Value]:
    if not sums[0]:
        return dict.fromkeys(FIGURES, NotMeasurable("no such voxels"))
    _, x, y, xx, yy, xy, mse, mae, ssim, windowed = (sums / sums[0]).tolist()
    lower, median, upper = np.percentile(errors, (25, 50, 75), overwrite_input=True).tolist()
    spreads = (xx - x * x, yy - y * y)
    return {
        "me": x - y,
        "mae": mae,
        "median_ae": median,
        "iqr_ae": upper - lower,
        "psnr": 10 * math.log10(_RANGE_HU**2 / mse) if mse else NotMeasurable("identical to the reference"),
        "ssim": ssim / windowed if windowed else NotMeasurable(f"within {_PAD} voxels of the volume's border"),
        "ncc": (xy - x * y) / math.sqrt(math.prod(spreads)) if min(spreads) > 1e-6 else NotMeasurable("zero variance"),
    }


def _ssim_planes(image: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> Iterator[np.ndarray]:
    """The map of scikit-image's SSIM, one slice at a time. NaN where the window leaves the volume."""
    blank, count = np.full(image.shape[1:], np.nan, np.float32), _WINDOW**3
    yield from [blank] * (_PAD if min(image.shape) >= _WINDOW else len(image))
    # In sums and differences of the two volumes, four window sums do the work of five.
    c1, c2 = 2 * (0.01 * _RANGE_HU * count) ** 2, 2 * (0.03 * _RANGE_HU) ** 2 * count * (count - 1)
    recent: deque[np.ndarray] = deque()
    totals = np.zeros((4, *np.subtract(image.shape[1:], 2 * _PAD)))
    for k, inside in enumerate(mask):
        x, y = (
            np.where(inside, plane.clip(_LOW_HU, _HIGH_HU) - _LOW_HU, 0)
            for plane in np.array([image[k], reference[k]], np.float32)
        )
        planes = np.array([x + y, x - y, (x + y) ** 2, (x - y) ** 2])
        recent.append(running(np.add, running(np.add, planes, _WINDOW, 1), _WINDOW, 2))
        totals += recent[-1]
        if len(recent) == _WINDOW:
            plus, minus, plus_spread, minus_spread = totals.astype(np.float32)
            plus, minus = plus * plus, minus * minus
            plus_spread, minus_spread = count * plus_spread - plus + c2, count * minus_spread - minus
            luminance = (plus + c1 - minus) / (plus + c1 + minus)
            structure = (plus_spread - minus_spread) / (plus_spread + minus_spread)
            yield np.pad(luminance * structure, _PAD, constant_values=np.nan)
            totals -= recent.popleft()
    yield from [blank] * _PAD
