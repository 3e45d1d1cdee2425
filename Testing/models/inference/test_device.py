import time

import pytest
import torch

from cbct_correction.models.inference.device import run_on_best_device


@pytest.fixture(autouse=True)
def torch_sees_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)


@pytest.mark.parametrize(
    ("requested", "first_share", "tried"),
    [("auto", 0.9, ["cpu"]), ("auto", 1e-12, ["cpu", "cuda"]), ("cuda", 0.9, ["cuda"]), ("cpu", 1e-12, ["cpu"])],
)
def test_auto_hands_over_to_the_gpu_only_if_the_cpu_would_take_long(requested, first_share, tried):
    calls = []

    def work(device, progress):
        calls.append(device)
        time.sleep(0.02)
        progress(first_share, "")
        return torch.ones(1)

    outcome = run_on_best_device(work, requested)
    assert (calls, outcome.device, outcome.fallback_reason) == (tried, tried[-1], "")


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        (RuntimeError("CUDA error: no kernel image is available\nmore"), "CUDA error: no kernel image is available"),
        (torch.cuda.OutOfMemoryError("CUDA out of memory."), "CUDA out of memory"),
        (None, "it gave values that are not finite"),
    ],
)
def test_an_unusable_gpu_falls_back_to_the_cpu_with_the_reason(failure, reason):
    def work(device, progress):
        if device == "cuda" and failure:
            raise failure
        return torch.tensor(7.0 if device == "cpu" else torch.inf)

    outcome = run_on_best_device(work, "cuda")
    assert (outcome.value, outcome.device, outcome.fallback_reason) == (7, "cpu", reason)
