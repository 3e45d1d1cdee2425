"""The training loop. A recipe says what to optimise; the loop feeds it, keeps its history and makes it resumable."""

import csv
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader, Dataset

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.models.recipes.recipe import Batch, Recipe
from cbct_correction.progress import Progress, silent
from cbct_correction.training import torchrun
from cbct_correction.training.run.checkpoint import restore, save_checkpoint, saved_state, steps_done
from cbct_correction.training.run.files import CHECKPOINT, HISTORY
from cbct_correction.training.run.folder import check_same, is_taken

Row = dict[str, float]

_CHECKPOINT_SECONDS = 300


def check_run(run: Path, settings: dict[str, Any]) -> None:
    """Refuses a folder that holds anything but an earlier start of the same run."""
    if (run / CHECKPOINT).is_file():
        check_same(run, saved_state(run)["settings"], settings)
    elif is_taken(run):
        raise CBCTError(f"{run} exists and is not a training run. Choose a new or empty folder.")


def train_loop(
    recipe: Recipe,
    batches: Dataset[Batch],
    steps: int,
    run: Path,
    settings: dict[str, Any],
    workers: int = 0,
    checkpoint_every: int = 200,
    progress: Progress = silent,
    review: Callable[[int], Row] = lambda step: {},
) -> None:
    """Trains on `batches[0]` to `batches[steps - 1]`, going on from the checkpoint in `run` if there is one.

    `review` gets the step and adds to each new row of the history. It and `progress` are called between steps, and
    may raise `KeyboardInterrupt` to stop the run without losing a step.
    """
    with torchrun.together():
        check_run(run, settings)
        if (state := saved_state(run))["settings"]:
            restore(run, recipe)
    state["settings"] = state["settings"] or settings
    saved_at = time.monotonic()

    def check(finite: bool, what: str) -> None:
        if not finite:
            raise CBCTError(f"{what} not finite at step {steps_done(state)}. Any last good checkpoint is in {run}.")

    def check_weights() -> None:
        check(all(tensor.isfinite().all() for tensor in recipe.network.state_dict().values()), "The weights are")

    def save() -> None:
        nonlocal saved_at
        saved_at = time.monotonic()
        if torchrun.leads():
            check_weights()
            save_checkpoint(run, recipe, state)
            _write_history(run / HISTORY, state["history"])

    def record() -> None:
        step, recent = steps_done(state), state["recent"]
        if recent and (step % checkpoint_every == 0 or step == steps):
            row = {"step": step} | {name: sum(losses[name] for losses in recent) / len(recent) for name in recent[0]}
            check_weights()
            state.update(history=[*state["history"], row | (review(step) if torchrun.leads() else {})], recent=[])
            save()
        elif time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            save()

    with torchrun.together():  # An earlier start may have ended in a review, or between its two files.
        record()
        if torchrun.leads():
            _write_history(run / HISTORY, state["history"])
    first = steps_done(state)
    for step, batch in enumerate(_load(batches, range(first, steps), workers), first + 1):
        state["recent"].append(losses := torchrun.mean(recipe.step(batch, (step - 1) / steps)))
        check(all(map(math.isfinite, losses.values())), "The loss is")
        try:
            with torchrun.together():
                record()
                progress(step / steps, "Training")
        except (KeyboardInterrupt, BrokenPipeError):  # The second: whoever read the progress is gone.
            save()
            raise


def _load(batches: Dataset[Batch], steps: range, workers: int) -> Iterator[Batch]:
    if workers:
        yield from DataLoader(batches, batch_size=None, sampler=steps, num_workers=workers)
        return
    with ThreadPoolExecutor(1) as reader:  # A thread hides the disk's delay and, unlike a process, is safe in Slicer.
        ahead = [reader.submit(batches.__getitem__, step) for step in steps[:1]]
        for step in steps[1:]:
            ahead.append(reader.submit(batches.__getitem__, step))
            yield ahead.pop(0).result()
        yield from (last.result() for last in ahead)


def _write_history(path: Path, history: list[Row]) -> None:
    if history:
        try:
            with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, history[0])
                writer.writeheader()
                writer.writerows(history)
        except CBCTError as error:  # On Windows an open spreadsheet locks the file. The next row catches up.
            if not isinstance(error.__cause__, PermissionError):
                raise
