"""The histogram and the profile of a study: for each scan, and then for the reference if there is one."""

import numpy as np

from cbct_correction.evaluation.study import Study
from cbct_correction.image.points import middle_of, on_grid, values_at

_EDGES_HU = np.arange(-1105, 1506, 10)
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")

Curves = tuple[np.ndarray, list[np.ndarray]]


def colours(study: Study) -> list[str]:
    """Okabe and Ito's, which colour-blind readers can tell apart. The reference is black."""
    return [COLOURS[n % len(COLOURS)] for n in range(len(study.scans))] + ["#000000"] * bool(study.reference)


def histograms(study: Study) -> Curves:
    """The middles of 10 HU bins, and the percentage of the mask in each."""
    volumes = (hu for hu in (*study.volumes, study.reference_hu) if hu is not None)
    counts = (np.histogram(hu[study.mask], len(_EDGES_HU) - 1, (_EDGES_HU[0], _EDGES_HU[-1]))[0] for hu in volumes)
    return _EDGES_HU[1:] - 5.0, [100 * count / max(np.count_nonzero(study.mask), 1) for count in counts]


def profiles(study: Study, line_mm: np.ndarray) -> Curves:
    """Distances along a line between two LPS points, and the HU there; NaN beyond a volume."""
    length_mm = float(np.linalg.norm(line_mm[1] - line_mm[0]))
    count = min(round(length_mm / study.grid.spacing_mm.min()), 4000) + 1
    points = np.linspace(line_mm[0], line_mm[1], max(count, 2))
    scans = filter(None, (*study.scans, study.reference))
    curves = [np.where(on_grid(scan.grid, points), values_at(scan.hu, scan.grid, points), np.nan) for scan in scans]
    return np.linspace(0, length_mm, len(points)), curves


def default_line(study: Study) -> np.ndarray:
    """From the patient's right to left, through the middle."""
    k, j, _ = middle_of(study.mask)
    return study.grid.positions(np.array([(k, j, 0), (k, j, study.grid.shape[2] - 1)]))
