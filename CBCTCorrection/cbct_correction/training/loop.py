"""The training loop. A recipe says what to optimise; the loop feeds it, keeps its history and makes it resumable."""

import csv
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.progress import Progress, silent
from cbct_correction.training.checkpoint import read_state, restore, save_checkpoint

CHECKPOINT = "checkpoint.safetensors"
HISTORY = "history.csv"
_FORMAT_VERSION = 1


class Recipe(Protocol):
    optimizers: list[torch.optim.Optimizer]

    @property
    def network(self) -> torch.nn.Module: ...

    def step(self, batch: dict[str, Tensor], done: float) -> dict[str, float]:
        """Updates the weights once, `done` of the way through the run, and returns the losses."""
        ...


def check_run(run: Path, settings: dict[str, Any]) -> None:
    """Refuses a folder that holds anything but an earlier start of the same run."""
    if (run / CHECKPOINT).is_file():
        earlier = read_state(run / CHECKPOINT)["settings"]
        if changed := [name for name in settings if earlier.get(name) != settings[name]]:
            raise CBCTError(f"{run} holds a run with different {', '.join(changed)}. Choose another folder.")
    elif run.exists() and (not run.is_dir() or any(not path.name.startswith(".") for path in run.iterdir())):
        raise CBCTError(f"{run} exists and is not a training run. Choose a new or empty folder.")


def train_loop(
    recipe: Recipe,
    batches: Dataset[dict[str, Tensor]],
    steps: int,
    run: Path,
    settings: dict[str, Any],
    workers: int = 0,
    checkpoint_every: int = 200,
    progress: Progress = silent,
) -> None:
    """Trains on `batches[0]` to `batches[steps - 1]`, going on from the checkpoint in `run` if there is one."""
    check_run(run, settings)
    history: list[dict[str, float]] = []
    if (run / CHECKPOINT).is_file():
        history = read_state(run / CHECKPOINT)["history"]
        restore(run / CHECKPOINT, recipe.network, recipe.optimizers)
    first = int(history[-1]["step"]) if history else 0

    recent: list[dict[str, float]] = []
    loader = DataLoader(batches, batch_size=None, sampler=range(first, steps), num_workers=workers)
    for step, batch in enumerate(loader, first + 1):
        recent.append(recipe.step(batch, (step - 1) / steps))
        if not torch.tensor(list(recent[-1].values())).isfinite().all():
            raise CBCTError(f"The loss is not finite at step {step}. The last good checkpoint, if any, is in {run}.")
        if step % checkpoint_every == 0 or step == steps:
            history.append({"step": step} | {name: sum(r[name] for r in recent) / len(recent) for name in recent[0]})
            recent.clear()
            state = {"format_version": _FORMAT_VERSION, "settings": settings, "history": history}
            save_checkpoint(run / CHECKPOINT, recipe.network, recipe.optimizers, state)
            _write_history(run / HISTORY, history)
        progress(step / steps, "Training")


def _write_history(path: Path, history: list[dict[str, float]]) -> None:
    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, history[0])
        writer.writeheader()
        writer.writerows(history)
