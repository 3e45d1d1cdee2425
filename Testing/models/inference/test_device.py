import pytest
import torch

from cbct_correction.models.inference.device import run_on_best_device


@pytest.fixture(autouse=True)
def torch_sees_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)


@pytest.mark.parametrize(("requested", "used"), [("auto", "cuda"), ("cuda", "cuda"), ("cpu", "cpu")])
def test_a_working_gpu_is_used_unless_the_cpu_is_asked_for(requested, used):
    calls = []
    outcome = run_on_best_device(lambda device: calls.append(device) or torch.ones(1), requested)
    assert (calls, outcome.device, outcome.fallback_reason) == ([used], used, "")


@pytest.mark.parametrize(
    ("failure", "reason"),
    [
        (RuntimeError("CUDA error: no kernel image is available\nmore"), "CUDA error: no kernel image is available"),
        (torch.cuda.OutOfMemoryError("CUDA out of memory."), "CUDA out of memory"),
        (None, "it gave values that are not finite"),
    ],
)
def test_an_unusable_gpu_falls_back_to_the_cpu_with_the_reason(failure, reason):
    def work(device):
        if device == "cuda" and failure:
            raise failure
        return torch.tensor(7.0 if device == "cpu" else torch.inf)

    outcome = run_on_best_device(work, "auto")
    assert (outcome.value, outcome.device, outcome.fallback_reason) == (7, "cpu", reason)
