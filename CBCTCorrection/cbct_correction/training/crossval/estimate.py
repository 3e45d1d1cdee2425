"""Roughly how long the work that is left will take."""

import time
from collections.abc import Sequence

import torch

from cbct_correction.training.crossval.fold import Fold
from cbct_correction.training.crossval.methods import TRAINED
from cbct_correction.training.crossval.study import CrossvalStudy
from cbct_correction.training.device import training_on
from cbct_correction.training.run.checkpoint import saved_state, steps_done
from cbct_correction.training.run.plan import TrainingPlan

_SCORING_SECONDS_PER_VOXEL = 1e-7
_SLICE_MM = 400


def estimate_seconds(study: CrossvalStudy, folds: Sequence[Fold]) -> float:
    """Times one training step of each network. Correcting and scoring count at a rate that is typical of a CPU."""
    seconds, design = 0.0, study.design
    for method in design.methods:
        own = [fold for fold in folds if method in fold.pending()]
        seconds += _SCORING_SECONDS_PER_VOXEL * sum(design.members[n].voxels for fold in own for n in fold.scores)
        if method.kind == TRAINED:
            states = (saved_state(design.training_folder(study.run, fold.number, method)) for fold in own)
            if steps := sum(method.settings["steps"] - steps_done(state) for state in states):
                seconds += steps * _step_seconds(study.plan(method), study.device)
    return seconds


def _step_seconds(plan: TrainingPlan, device: str) -> float:
    whole = -int(-_SLICE_MM / plan.spacing_mm // plan.multiple[-1]) * plan.multiple[-1]
    with training_on(device):
        _, recipe = plan.make_recipe(device)
        scan, target = 0.5 + torch.rand(2, plan.batch_size, 1, *(size or whole for size in plan.patch))
        for _ in range(min(2, plan.steps)):  # The first step also sets the libraries up.
            begun = time.perf_counter()
            recipe.step({"scan": scan, "target": target}, 0)
    return time.perf_counter() - begun
