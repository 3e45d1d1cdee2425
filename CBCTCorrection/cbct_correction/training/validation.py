"""Scores a network on the held-out patients: on slabs as it learns, and on whole scans at the end."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.metrics.agreement import agreement
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import to_hu
from cbct_correction.models.card import ModelCard
from cbct_correction.models.inference.prediction import apply_model
from cbct_correction.models.inference.tiler import predict_tiled
from cbct_correction.models.model import Model
from cbct_correction.models.network import Network
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import Progress
from cbct_correction.training.data.cache import SCORED, CachedPair
from cbct_correction.training.data.cohort import CohortPair
from cbct_correction.training.data.pair import TrainingPair, read_pair

Scores = dict[str, float]
"""By metric, such as "mae", or by metric and ROIs, such as "snu/fat". What cannot be measured is absent."""

_SLAB_SLICES = 12
_FEWEST_SLABS, _MOST_SLABS = 8, 32
_SSIM_MARGIN = 3


def validate(
    network: Network, card: ModelCard, pairs: Sequence[CachedPair], preview: Path, between: Callable[[], None]
) -> Scores:
    """The mean scores of some slabs, always the same, of which it draws the first. Calls `between` often."""
    from cbct_correction.evaluation.report.comparison_picture import save_comparison  # slow to import

    device, scores = next(network.eval().parameters()).device, []
    for pair, slices in _slabs(pairs):
        cbct, ct, roles = pair.read((slices,))
        if not (roles == SCORED).any():
            continue
        scan = torch.from_numpy(cbct).to(device)
        patch = card.patch_in(scan.shape)
        with torch.no_grad():
            fields = predict_tiled(network, scan, patch, network.overlap, "tapered", lambda *_: between())
            corrected = network.render(scan[None, None], fields[None])[0, 0].cpu().numpy()
        if not np.isfinite(corrected).all():
            raise CBCTError("The network's output is not finite on a validation pair. Try a lower learning_rate.")
        scores.append(_score(to_hu(corrected), to_hu(ct), roles == SCORED))
        if len(scores) == 1:
            grid = VoxelGrid(cbct.shape, np.diag([*card.spacing_mm[::-1], 1]))
            volumes = {"CBCT": cbct, "Corrected": corrected, "CT": ct}
            save_comparison({title: grid.image(to_hu(density)) for title, density in volumes.items()}, preview)
    return _mean(scores)


def compare(
    models: Mapping[str, Model], pairs: Sequence[CohortPair], keep_mismatch: bool, device: str, progress: Progress
) -> dict[str, Scores]:
    """The mean scores of whole scans at their own resolution, uncorrected and as `correct` gives them."""
    scores: dict[str, list[Scores]] = {name: [] for name in ("uncorrected", *models)}
    for done, member in enumerate(pairs):
        pair = read_pair(member.case, keep_mismatch, check=False)
        for name, found in scores.items():
            progress(done / len(pairs), "Comparing on the validation patients")
            found.append(
                _score(corrected_by(models[name], device, pair) if name in models else pair.cbct, pair.ct, pair.scored)
            )
        del pair  # before the next one is read
    return {name: _mean(values) for name, values in scores.items()}


def corrected_by(model: Model, device: str, pair: TrainingPair) -> np.ndarray:
    """The pair's CBCT as `correct` gives it."""
    scan = Scan(pair.cbct.copy(), pair.grid)
    apply_model(scan, model, CorrectionOptions(device=device))
    return scan.hu


def measured(values: Mapping[str, object]) -> Scores:
    return {name: value for name, value in values.items() if isinstance(value, float)}


def _slabs(pairs: Sequence[CachedPair]) -> list[tuple[CachedPair, slice]]:
    """Spread evenly over the pairs and along each body. Their number is bounded, and so is a validation's time."""
    slabs = []
    for pair in pairs[:: math.ceil(len(pairs) / _MOST_SLABS)]:
        first, length = pair.body[0].start, pair.body[0].stop - pair.body[0].start
        count = max(min(math.ceil(_FEWEST_SLABS / len(pairs)), length // _SLAB_SLICES), 1)
        starts = [max(first + int((n + 0.5) * length / count) - _SLAB_SLICES // 2, 0) for n in range(count)]
        slabs += [(pair, slice(start, start + _SLAB_SLICES)) for start in starts]
    return slabs


def _score(image: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> Scores:
    values = measured(agreement(image, reference, mask)["all"])
    if len(mask) <= _SLAB_SLICES or "ssim" not in values:  # Mirrored, so that SSIM's window fits around every voxel.
        mirrored = (np.pad(volume, _SSIM_MARGIN, "symmetric") for volume in (image, reference, mask))
        values["ssim"] = measured(agreement(*mirrored)["all"])["ssim"]
    return {"mae_hu": values["mae"], "me_hu": values["me"], "ssim": values["ssim"]}


def _mean(scores: list[Scores]) -> Scores:
    if not scores:
        raise CBCTError("The validation pairs hold too little tissue to score. Choose another seed.")
    return {name: float(np.mean([score[name] for score in scores])) for name in scores[0]}
