"""Scores a network on the held-out patients: on slabs as it learns, and on whole scans at the end."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import SimpleITK as sitk
import torch

from cbct_correction.correction.pipeline import run_correction
from cbct_correction.datasets.cases import Case
from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.metrics.agreement import agreement
from cbct_correction.image.units import AIR_HU, to_hu
from cbct_correction.models.card import ModelCard
from cbct_correction.models.inference.tiler import predict_tiled
from cbct_correction.models.model import Model
from cbct_correction.models.network import Network
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import Progress
from cbct_correction.training.data.pair import TrainingPair, read_pair
from cbct_correction.training.data.store import SCORED, Stored

Scores = dict[str, float]

_SLAB_SLICES = 12
_FEWEST_SLABS, _MOST_SLABS = 8, 32
_SSIM_MARGIN = 3


def validate(
    network: Network, card: ModelCard, pairs: Sequence[Stored], between: Callable[[], None]
) -> tuple[Scores, dict[str, sitk.Image]]:
    """The mean scores of some slabs, always the same, and the first of them as pictures. Calls `between` often."""
    device, scores, pictures = next(network.eval().parameters()).device, [], {}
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
            for title, density in (("CBCT", cbct), ("Corrected", corrected), ("CT", ct)):
                pictures[title] = sitk.GetImageFromArray(to_hu(density))
                pictures[title].SetSpacing(card.spacing_mm[::-1])
    return _mean(scores), pictures


def compare(
    models: Mapping[str, Model], cases: Sequence[Case], keep_mismatch: bool, device: str, progress: Progress
) -> dict[str, Scores]:
    """The mean scores of whole scans at their own resolution, uncorrected and as `correct` gives them."""
    scores: dict[str, list[Scores]] = {name: [] for name in ("uncorrected", *models)}
    for done, case in enumerate(cases):

        def between(*_: object, done: int = done) -> None:
            progress(done / len(cases), "Comparing on the validation patients")

        between()
        pair = read_pair(case, keep_mismatch, check=False)
        scores["uncorrected"].append(_score(pair.cbct, pair.ct, pair.scored))
        scan = bordered(pair, pair.cbct)
        for name, model in models.items():
            corrected = unbordered(run_correction(scan, model, CorrectionOptions(device=device), between).image)
            scores[name].append(_score(corrected, pair.ct, pair.scored))
    return {name: _mean(values) for name, values in scores.items()}


def bordered(pair: TrainingPair, values: np.ndarray, fill: int = AIR_HU) -> sitk.Image:
    """With a border of air, so that what was cropped to its content is not taken for padding."""
    return pair.grid.image(np.pad(values, ((0, 0), (1, 1), (1, 1)), constant_values=fill))


def unbordered(image: sitk.Image) -> np.ndarray:
    return sitk.GetArrayViewFromImage(image)[:, 1:-1, 1:-1].astype(np.float32)


def slab_count(pairs: Sequence[Stored]) -> int:
    """What a validation's time grows with."""
    return len(_slabs(pairs))


def _slabs(pairs: Sequence[Stored]) -> list[tuple[Stored, slice]]:
    """Spread evenly over the pairs and along each body. Their number is bounded, and so is a validation's time."""
    slabs = []
    for pair in pairs[:: math.ceil(len(pairs) / _MOST_SLABS)]:
        first, length = pair.body[0].start, pair.body[0].stop - pair.body[0].start
        count = max(min(math.ceil(_FEWEST_SLABS / len(pairs)), length // _SLAB_SLICES), 1)
        starts = [max(first + int((n + 0.5) * length / count) - _SLAB_SLICES // 2, 0) for n in range(count)]
        slabs += [(pair, slice(start, start + _SLAB_SLICES)) for start in starts]
    return slabs


def _score(image: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> Scores:
    # Mirrored, so that SSIM's window fits around every voxel of however thin a stack.
    values = agreement(*(np.pad(part, _SSIM_MARGIN, "symmetric") for part in (image, reference, mask)))["all"]
    error = image[mask] - reference[mask]
    assert isinstance(values["ssim"], float)
    return {"mae_hu": float(np.abs(error).mean()), "me_hu": float(error.mean()), "ssim": values["ssim"]}


def _mean(scores: list[Scores]) -> Scores:
    if not scores:
        raise CBCTError("The validation pairs hold too little tissue to score. Choose another seed.")
    return {name: float(np.mean([score[name] for score in scores])) for name in scores[0]}
