import shutil

import numpy as np
import pytest
import SimpleITK as sitk
import torch

from cbct_correction import CBCTError, CorrectionOptions, TrainOptions, load_model, train
from cbct_correction.correction.pipeline import run_correction
from cbct_correction.options import NETWORKS
from cbct_correction.training.run import files
from cbct_correction.training.run.folder import holding
from support.pairs import image, pair, stop_in, tiny, write_pairs
from support.scans import voxels

pytestmark = pytest.mark.filterwarnings("ignore:The trained model is no better")

LESSONS = {
    "shading": {"steps": 30, "learning_rate": 1e-2},
    "unet": {"steps": 60, "learning_rate": 5e-3, "batch_size": 4, "filters": 8},
    "res-cycle-gan": {"steps": 120, "learning_rate": 2e-3, "filters": 4},
}


@pytest.mark.parametrize("network", NETWORKS)
def test_each_network_halves_the_error_of_a_simulated_scan_that_it_has_not_seen(network, pairs, tmp_path):
    result = train(pairs, tmp_path, tiny(network, validate_every=1000, **LESSONS[network]))
    cbct, ct = pair(99)
    corrected = voxels(run_correction(image(cbct), load_model(result.model), CorrectionOptions()).image)
    before, after = (np.abs(hu - ct)[ct > -500].mean() for hu in (cbct, corrected))
    assert after < before / 2
    assert result.comparison["trained"]["mae_hu"] < result.comparison["uncorrected"]["mae_hu"] / 2


def test_by_default_it_fine_tunes_shading_gently_and_names_no_patient(pairs, tmp_path):
    result = train(pairs, tmp_path, TrainOptions(steps=2, batch_size=1))
    start, tuned = load_model().network.state_dict(), load_model(result.model).network.state_dict()
    assert 0 < max(float((tuned[name] - start[name]).abs().max()) for name in start) < 1e-3
    with pytest.raises(CBCTError, match="holds a fine-tuning"):
        train(pairs, tmp_path, TrainOptions(network="shading"))
    assert list(result.comparison) == ["uncorrected", "start", "trained"]
    written = {path.relative_to(tmp_path).as_posix(): path for path in tmp_path.rglob("*") if path.is_file()}
    expected = {files.CHECKPOINT, files.MODEL, files.START, files.SETTINGS, files.HISTORY}
    assert written.keys() == expected
    assert not any(word in path.read_bytes() for path in written.values() for word in (b"Doe_", bytes(pairs)))


@pytest.fixture(scope="module")
def unet(pairs, tmp_path_factory):
    return train(pairs, tmp_path_factory.mktemp("unet"), tiny("unet", steps=4, validate_every=2, learning_rate=0.1))


def test_the_unet_with_the_best_validation_ssim_is_kept(unet):
    history = files.read_history(unet.model.parent)
    assert (unet.model.parent / "previews/step-0000002.png").read_bytes().startswith(b"\x89PNG")
    assert unet.step == history["step"][np.argmax(history[files.VALIDATION_SSIM])]
    assert load_model(unet.model).card.results["validation"]["ssim"] == max(history[files.VALIDATION_SSIM])


@pytest.mark.parametrize(("blocks", "levels"), [(1, "3"), (None, "23"), (3, "123")])
def test_transfer_learning_leaves_the_other_blocks_bit_identical(blocks, levels, unet, pairs, tmp_path):
    result = train(
        pairs, tmp_path, TrainOptions(steps=3, batch_size=2, patch_size=16, retrain_blocks=blocks), unet.model
    )
    before, after = (load_model(path).network.state_dict() for path in (unet.model, result.model))
    changed = {".".join(name.split(".")[:2]) for name in before if not torch.equal(before[name], after[name])}
    blocks = {f"{path}.{level}" for path in ("contract", "expand") for level in levels}
    assert blocks <= changed <= blocks | {f"up.{int(level) - 1}" for level in levels}


@pytest.mark.parametrize("network", NETWORKS)
def test_a_stopped_run_keeps_a_model_and_resumes_to_the_same_files(network, pairs, tmp_path):
    for options, phase in ((tiny(network), "Training"), (None, "Validating")):
        with pytest.raises(KeyboardInterrupt):
            train(pairs, tmp_path / "broken", options, progress=stop_in(phase))
        assert load_model(tmp_path / "broken" / files.MODEL).card.training["step"] >= 1
    train(pairs, tmp_path / "broken")
    train(pairs, tmp_path / "whole", config=tmp_path / "broken" / files.SETTINGS)
    for name in (files.MODEL, files.HISTORY, files.CHECKPOINT):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes(), name


def test_a_zip_of_the_pairs_is_the_same_as_their_folder(unet, pairs, tmp_path):
    assert train(shutil.make_archive(tmp_path / "pairs", "zip", pairs), unet.model.parent) == unet


def test_it_overwrites_no_run(unet, pairs, tmp_path):
    run, content = unet.model.parent, unet.model.read_bytes()
    assert train(pairs, run) == unet
    for arguments, cause in (
        ((pairs, run, TrainOptions(seed=1)), "different seed"),
        ((pairs, run, None, "shading"), "different from"),
        ((write_pairs(tmp_path / "others"), run), "different pairs"),
        ((pairs, tmp_path), "not a training run"),
        ((pairs, pairs / "run"), "inside the folder of pairs"),
    ):
        with pytest.raises(CBCTError, match=cause):
            train(*arguments)
    with holding(run), pytest.raises(CBCTError, match="Another process"):
        train(pairs, run)
    assert unet.model.read_bytes() == content


@pytest.mark.parametrize("name", [files.MODEL, files.HISTORY])
def test_a_resumed_run_replaces_no_file_that_it_did_not_write(name, unet, pairs, tmp_path):
    (mine := tmp_path / files.CACHE / "notes.txt").parent.mkdir()
    mine.write_text("mine")
    with pytest.raises(KeyboardInterrupt):
        train(pairs, tmp_path, tiny("unet"), progress=stop_in("Training"))
    (tmp_path / files.SETTINGS).write_text("mine")
    shutil.copy(unet.model, tmp_path / name)
    with pytest.raises(CBCTError, match=name):
        train(pairs, tmp_path)
    (tmp_path / name).unlink()
    train(pairs, tmp_path)
    assert list(mine.parent.iterdir()) == [mine] and (tmp_path / files.SETTINGS).read_text() == "mine"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a GPU that does not work")
def test_a_gpu_that_torch_cannot_use_leaves_the_training_to_the_cpu_and_says_so(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: next(answers, False))  # Torch itself must not believe it.
    answers, said = iter([True, True]), []
    train(pairs, tmp_path / "auto", tiny("unet", steps=1, device="auto"), warn=said.append, log=said.append)
    assert "The GPU could not be used" in said[0] and "on the CPU" in said[1]
    answers = iter([True])
    with pytest.raises(CBCTError, match="GPU cannot be used"):
        train(pairs, tmp_path / "cuda", tiny("unet", device="cuda"))


def test_every_bad_pair_is_named_before_the_first_step_and_left_out(tmp_path):
    pairs, events = write_pairs(tmp_path / "pairs", 5), []
    (pairs / "Doe_0/ct.nrrd").unlink()
    (pairs / "Doe_1/cbct.nrrd").write_text("damaged")
    moved = image(pair(2)[1])
    moved.SetOrigin((70, 50, 0))
    sitk.WriteImage(moved, pairs / "Doe_2/ct.nrrd")
    result = train(pairs, tmp_path / "run", tiny("unet"), progress=lambda _, s: events.append(s), warn=events.append)
    told = [event for event in events[: events.index("Training")] if "Doe_" in event]
    assert result.skipped == len(told) == 3
    for number, (line, cause) in enumerate(
        zip(sorted(told), ("incomplete", "Cannot read", "not aligned"), strict=True)
    ):
        assert f"Doe_{number}" in line and cause in line

    shutil.rmtree(pairs / "Doe_3")
    with pytest.raises(CBCTError, match="two patients"):
        train(pairs, tmp_path / "new/run", tiny("unet"), warn=events.append)
    assert not (tmp_path / "new").exists()
