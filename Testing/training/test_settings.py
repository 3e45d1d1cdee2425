from dataclasses import replace

import pytest

from cbct_correction import CBCTError, TrainOptions, load_model
from cbct_correction.models.model import Model
from cbct_correction.training.run.plan import make_plan
from cbct_correction.training.run.settings_file import read_settings


def test_the_defaults_are_the_papers():
    harms, rossi = (make_plan(TrainOptions(network=name)) for name in ("res-cycle-gan", "unet"))
    assert (harms.learning_rate, harms.batch_size, harms.patch, harms.steps) == (2e-4, 8, (5, 96, 96), 150_000)
    assert (rossi.learning_rate, rossi.filters, rossi.blocks) == (1e-3, 16, 4)
    assert make_plan(TrainOptions(), load_model("unet")).retrain_blocks == 2


def test_fine_tuning_keeps_the_patch_size_of_the_starting_model():
    card = make_plan(TrainOptions(network="res-cycle-gan", patch_size=48)).card
    assert make_plan(TrainOptions(), Model(card, None, "")).card.patch_size == (5, 48, 48)


def test_a_fine_tuned_model_inherits_no_threshold_that_its_validation_ignores():
    card = replace(load_model().card, leave_alone_hu=(15.0, 30.0))
    assert make_plan(TrainOptions(), Model(card, None, "")).card.leave_alone_hu == (0, 0)


def test_a_file_as_notepad_saves_it_reads_the_same(tmp_path):
    (path := tmp_path / "a.toml").write_bytes('Steps = 1e3\r\nbatch-size = 2\r\nfrom = "é.st"\r\n'.encode("utf-8-sig"))
    options, start = read_settings(path)
    assert (options.as_arguments(), start) == (["--steps=1000", "--batch-size=2"], tmp_path / "é.st")


def test_every_wrong_setting_of_a_file_is_named(tmp_path):
    (path := tmp_path / "a.toml").write_text('stpes = 1\nblocks = 9\nseed = "1"\nfilters = 2.5\nfrom = 1\n[train]')
    with pytest.raises(CBCTError) as refusal:
        read_settings(path)
    for cause in ("did you mean steps", "blocks must", "seed must", "filters must", "from must", "[train] is a table"):
        assert cause in str(refusal.value)


def test_every_setting_that_does_not_go_with_the_others_is_named():
    options = TrainOptions(network="res-cycle-gan", blocks=4, retrain_blocks=1, patch_size=30, batch_size=3)
    with pytest.raises(CBCTError, match=r"blocks is only.*retrain_blocks is only.*patch_size must.*batch_size must"):
        make_plan(options, None, processes=2)
    with pytest.raises(CBCTError, match=r"network is shading.*spacing_mm is"):
        make_plan(replace(options, spacing_mm=1), load_model())
