import json
import os
import socket
import subprocess
import sys

import pytest
import safetensors.torch
import torch

from cbct_correction import load_model, train
from cbct_correction.cli.main import main
from cbct_correction.training.run import files
from support.pairs import tiny, write_pairs
from support.pictures import draw_nothing

pytestmark = pytest.mark.filterwarnings("ignore:The trained model is no better")


@pytest.fixture
def pairs(tmp_path, monkeypatch):
    draw_nothing(monkeypatch)
    return write_pairs(tmp_path / "pairs")


def test_it_reports_and_its_exit_code_tells_of_a_pair_left_out(pairs, tmp_path, capsys):
    (pairs / "empty").mkdir()
    (config := tmp_path / "settings.toml").write_text("steps = 900\nseed = 7")
    assert main(["train", str(pairs), str(tmp_path / "run"), f"--config={config}", *tiny("unet").as_arguments()]) == 1
    output = capsys.readouterr()
    assert "No correction:" in output.out and "This model (step 4):" in output.out
    assert output.err.index("Left out 'empty'") < output.err.index("Step 4 of 4")
    assert "seed = 7" in (tmp_path / "run" / files.SETTINGS).read_text()
    assert main(["train", "a", "b", "--network=gan", "--steps=0"]) == 2
    assert "not 'gan'. steps must be" in capsys.readouterr().err


def test_a_run_that_is_cancelled_and_killed_ends_as_an_unbroken_one(pairs, tmp_path):
    options, run = tiny("unet", steps=30, validate_every=30), tmp_path / "run"
    command = [sys.executable, "-m", "cbct_correction", "--child", "train", pairs, run, *options.as_arguments()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        next(line for line in child.stdout if json.loads(line).get("step", "").startswith("Training"))
        child.stdin.close()
        child.stdout.read()
        assert child.wait() == 130
    assert 0 < load_model(run / files.MODEL).card.training["step"] < 30
    with pytest.raises(SystemExit):  # It saves nothing on its way out, like a kill.
        train(pairs, run, progress=lambda _, step: step.startswith("Training") and sys.exit())
    assert train(pairs, run).model.read_bytes() == train(pairs, tmp_path / "whole", options).model.read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_under_torchrun_learn_what_one_does(pairs, tmp_path, monkeypatch):
    # In float32, as bfloat16 rounds two half batches otherwise than a whole one.
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", bool, raising=False)
    (program := tmp_path / "in_float32.py").write_text(
        "import runpy, torch\ntorch.cpu._is_avx512_bf16_supported = bool\n"
        "runpy.run_module('cbct_correction', run_name='__main__')\n"
    )
    options = tiny("res-cycle-gan", batch_size=4, steps=3)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, *torchrun, program, "train", pairs, tmp_path / "two"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run([*command, *options.as_arguments()], env=environment, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout.count(b"The model is") == 1
    train(pairs, tmp_path / "one", options)
    one, two = (safetensors.torch.load_file(tmp_path / name / files.CHECKPOINT) for name in ("one", "two"))
    torch.testing.assert_close(two, one, rtol=1e-2, atol=1e-4)
