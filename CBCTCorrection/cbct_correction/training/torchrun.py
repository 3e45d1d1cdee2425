"""Training in several processes under torchrun. In a single process, none of this does anything."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

from cbct_correction.errors import CBCTError
from cbct_correction.models.recipes.recipe import is_distributed
from cbct_correction.training.device import training_device
from cbct_correction.training.feedback import Say

_PATIENCE = timedelta(days=1)  # The others wait while the leader reads every pair.
_FINE, _STOPPED, _FAILED = range(3)


def size() -> int:
    return distributed.get_world_size() if is_distributed() else 1


def rank() -> int:
    return distributed.get_rank() if is_distributed() else 0


def leads() -> bool:
    """Only the leader writes."""
    return rank() == 0


def under_torchrun() -> bool:
    # Job schedulers set some of these too, for processes that have nothing to do with each other.
    return {"WORLD_SIZE", "RANK", "LOCAL_RANK", "MASTER_ADDR"} <= set(os.environ)


@contextmanager
def joining(requested: str, warn: Say) -> Iterator[str]:
    """Joins the other processes, if torchrun started any, and yields the device to train on."""
    if not under_torchrun() or is_distributed():
        yield training_device(requested, warn)
        return
    if requested != "cpu" and torch.cuda.is_available():
        if (index := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
            raise CBCTError(f"torchrun started more processes than this machine has GPUs ({index} is missing).")
        torch.cuda.set_device(index)
    device = training_device(requested, warn)
    with_nccl = device == "cuda" and distributed.is_nccl_available()
    distributed.init_process_group("nccl" if with_nccl else "gloo", timeout=_PATIENCE)
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def mean(values: dict[str, float]) -> dict[str, float]:
    if not is_distributed():
        return values
    totals = _reduced(list(values.values()), distributed.ReduceOp.SUM)
    return {name: total / size() for name, total in zip(values, totals, strict=True)}


@contextmanager
def together() -> Iterator[None]:
    """Waits for the others after the block. If any is stopped or fails in it, all are, so that none waits for ever."""
    outcome = _FAILED
    try:
        yield
        outcome = _FINE
    except KeyboardInterrupt:
        outcome = _STOPPED
        raise
    finally:
        worst = _reduced([outcome], distributed.ReduceOp.MAX)[0] if is_distributed() else outcome
    if worst == _STOPPED:
        raise KeyboardInterrupt
    if worst == _FAILED:
        raise CBCTError("Another process of this run failed.")


@contextmanager
def leader_first() -> Iterator[None]:
    """The leader runs the block while the others wait, and then they do."""
    for turn in (True, False):
        with together():
            if leads() == turn:
                yield


def _reduced(values: list[float], how: "distributed.ReduceOp.RedOpType") -> list[float]:
    tensor = torch.tensor(values, dtype=torch.float64, device="cuda" if distributed.get_backend() == "nccl" else "cpu")
    distributed.all_reduce(tensor, how)
    return tensor.tolist()
