"""The whole state of a run in one safetensors file, so that nothing is unpickled and a kill cannot split it."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.models.recipes.recipe import Recipe
from cbct_correction.training.run.files import CHECKPOINT, FORMAT_VERSION


def save_checkpoint(run: Path, recipe: Recipe, state: dict[str, Any]) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in recipe.network.state_dict().items()}
    for number, optimizer in enumerate(recipe.optimizers):
        for index, entries in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": tensor for name, tensor in entries.items()}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    state = state | {"scalers": [scaler.state_dict() for scaler in recipe.scalers], "format_version": FORMAT_VERSION}
    with replacing(run / CHECKPOINT) as temporary:
        temporary.write_bytes(safetensors.torch.save(tensors, {"state": json.dumps(state)}))


def saved_state(run: Path) -> dict[str, Any]:
    """The `settings`, the `history`, and the `recent` losses since its last row. All are empty in a new run."""
    state: dict[str, Any] = {"settings": {}, "history": [], "recent": []}
    if not (path := run / CHECKPOINT).is_file():
        return state
    try:
        with safe_open(str(path), framework="pt") as file:
            state |= json.loads(file.metadata()["state"])
        if state["format_version"] > FORMAT_VERSION:
            raise CBCTError(f"{path} has run format {state['format_version']}, which needs a newer CBCTCorrection.")
        return state
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise CBCTError(f"{path} is not a readable checkpoint: {error}") from error


def steps_done(state: dict[str, Any]) -> int:
    return (int(state["history"][-1]["step"]) if state["history"] else 0) + len(state["recent"])


def restore(run: Path, recipe: Recipe) -> None:
    weights = {}
    states: list[dict[int, dict[str, torch.Tensor]]] = [defaultdict(dict) for _ in recipe.optimizers]
    for key, tensor in safetensors.torch.load((run / CHECKPOINT).read_bytes()).items():
        owner, *rest = key.split("/")
        if owner == "network":
            weights[rest[0]] = tensor
        else:
            states[int(owner)][int(rest[0])][rest[1]] = tensor.clone()
    recipe.network.load_state_dict(weights)
    for optimizer, state in zip(recipe.optimizers, states, strict=True):
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    for scaler, state in zip(recipe.scalers, saved_state(run).get("scalers", ()), strict=False):
        if state:  # A scaler has none on a CPU.
            scaler.load_state_dict(state)
