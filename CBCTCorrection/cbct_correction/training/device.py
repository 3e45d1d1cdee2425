"""Where a network trains."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cbct_correction.errors import CBCTError


def training_device(requested: str) -> str:
    if requested == "cuda" and not torch.cuda.is_available():
        raise CBCTError("PyTorch finds no CUDA device to train on.")
    return "cuda" if requested != "cpu" and torch.cuda.is_available() else "cpu"


@contextmanager
def minding_memory() -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        raise CBCTError("The GPU's memory is full. Lower batch_size or patch_size, in a new run.") from error
