"""How long the work that is left will take, from a rehearsal of each of its parts on a pair of middling size."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import torch

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import DRAFT_PREFIX
from cbct_correction.models.model import load_model
from cbct_correction.options.crossval import RANDOM_FOREST
from cbct_correction.options.training import TrainOptions
from cbct_correction.progress import Progress, silent
from cbct_correction.training.crossval.fold import Fold
from cbct_correction.training.crossval.method_fitter import Corrector, MethodFitter
from cbct_correction.training.crossval.methods import TRAINED, Method
from cbct_correction.training.crossval.scoring import Scorer
from cbct_correction.training.data.patches import Patches
from cbct_correction.training.data.store import Stored
from cbct_correction.training.device import minding_memory, training_device
from cbct_correction.training.loop import steps_done
from cbct_correction.training.run import files
from cbct_correction.training.run.best_model import BestModel
from cbct_correction.training.run.checkpoint import read_state
from cbct_correction.training.run.plan import make_plan, make_recipe
from cbct_correction.training.validation import slab_count

T = TypeVar("T")

_MOST_STEPS, _ENOUGH_SECONDS = 20, 2.0


def estimate_seconds(fitter: MethodFitter, folds: Sequence[Fold], progress: Progress) -> float:
    members, wanted = fitter.design.members, [method for fold in folds for method in fold.pending()]
    place = sorted(range(len(members)), key=lambda place: members[place].voxels)[len(members) // 2]
    methods = [method for method in fitter.design.methods if method in wanted]
    progress(0, "Timing the methods")
    opening, scorer = _timed(lambda: Scorer(fitter.library.entries[place].case, fitter.keep_mismatch, own_rois=False))
    scoring = _timed(lambda: scorer.score(scorer.pair.cbct))[0]
    total = (opening + scoring) * sum(bool(fold.missing(case)) for fold in folds for case in fold.scores)
    caches: dict[Path, float] = {}
    for done, method in enumerate(methods):

        def between(done: int = done) -> None:
            progress(done / len(methods), "Timing the methods")

        between()
        own = [fold for fold in folds if method in fold.pending()]
        corrections = float(sum(method in fold.missing(case) for fold in own for case in fold.scores))
        if method.kind == TRAINED:
            try:
                storing, seconds, comparisons, correct = _rehearse(fitter, method, own, place, between)
            except CBCTError as error:
                raise CBCTError(f"Method {method.name!r}: {error}") from error
            stored = len(list(fitter.cache(method).glob("*.npy")))
            caches[fitter.cache(method)] = storing * (len(members) - stored)
            total, corrections = total + seconds, corrections + comparisons
        elif method.kind == RANDOM_FOREST:
            drawing = _timed(lambda: fitter.examples(place))[0]
            growing, correct = _timed(lambda: fitter.forest([place] * min(len(members) - 1, 3), silent))
            total += drawing * (len(members) - 1) + growing * len(own)
        else:
            correct = fitter.corrector(method, own[0].number, silent, print, print)
        total += corrections * (_correcting_seconds(correct, scorer) + scoring)
    return total + sum(caches.values())


def spelled(seconds: float) -> str:
    for unit, size, most in (("s", 1, 90), ("min", 60, 90), ("h", 3600, 48)):
        if seconds / size < most:
            return f"{max(seconds / size, 1):.{int(unit == 'h')}f} {unit}"
    return f"{seconds / 86400:.1f} days"


def _rehearse(
    fitter: MethodFitter, method: Method, folds: Sequence[Fold], place: int, between: Callable[[], None]
) -> tuple[float, float, float, Corrector]:
    """The seconds to store a pair and to train in `folds`, the scans that those runs compare on, and a stand-in."""
    start = load_model(path) if (path := fitter.model_file(method)) else None
    plan, device = (
        make_plan(TrainOptions(**method.settings), start.card if start else None),
        training_device(fitter.device),
    )
    with (
        TemporaryDirectory(prefix=DRAFT_PREFIX, dir=fitter.run) as name,
        torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []),
        minding_memory(),
    ):
        folder, (network, recipe) = Path(name), make_recipe(plan, start, device)
        storing = _timed(lambda: fitter.subset([place]).store(folder, plan, network.multiple, silent))[0]
        if not (stored := [Stored.open(path) for path in folder.glob("*.npy")]):
            raise CBCTError("A typical pair cannot be brought onto its grid.")
        batches, steps = Patches(stored, plan), list[float]()
        # The first step also sets the libraries up, and does not count.
        while len(steps) < 2 or (len(steps) < min(_MOST_STEPS, plan.steps) and sum(steps[1:]) < _ENOUGH_SECONDS):
            between()
            steps.append(_timed(lambda: recipe.step(batches[len(steps)], 0))[0])
        reviewing = _timed(lambda: BestModel(network, plan.card(), folder, stored).review(0, between))[0]
        correct = fitter.applying(load_model(folder / files.MODEL))
    seconds = comparisons = 0.0
    for fold in folds:
        checkpoint = fitter.design.training_folder(fitter.run, fold.number, method) / files.CHECKPOINT
        left = plan.steps - (steps_done(read_state(checkpoint)) if checkpoint.is_file() else 0)
        validated = max(round(plan.validation_share * len(fitter.design.learning(fold.number))), 1)
        review = reviewing * slab_count(stored * validated) / slab_count(stored)
        seconds += left * statistics.median(steps[1:]) + math.ceil(left / plan.validate_every) * review
        comparisons += bool(left) * validated * (1 + bool(start))
    return storing, seconds, comparisons, correct


def _correcting_seconds(correct: Corrector, scorer: Scorer) -> float:
    try:
        return _timed(lambda: correct(scorer.scan))[0]
    except CBCTError:  # The case's own fold reports that.
        return 0.0


def _timed(work: Callable[[], T]) -> tuple[float, T]:
    begun = time.perf_counter()
    result = work()
    return time.perf_counter() - begun, result
