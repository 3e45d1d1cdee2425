import csv

import pytest
import torch

from cbct_correction import CBCTError
from cbct_correction.models.networks.shading import ShadingNet, ShadingRecipe
from cbct_correction.models.networks.unet import UNet
from cbct_correction.models.recipes.recipe import RecipeSettings
from cbct_correction.training.loop import train_loop
from cbct_correction.training.run.checkpoint import restore, save_checkpoint, saved_state
from cbct_correction.training.run.files import HISTORY


class Miscalibrated:
    """Noisy water, scaled by a factor that the network must learn to undo."""

    def __init__(self, broken_at=None):
        self.broken_at = broken_at

    def __getitem__(self, step):
        generator = torch.Generator().manual_seed(step)
        target = 1 + 0.02 * torch.randn(4, 1, 3, 8, 8, generator=generator)
        scale = torch.nan if step == self.broken_at else 0.6 + 0.6 * torch.rand(4, 1, 1, 1, 1, generator=generator)
        return {"scan": target * scale, "target": target, "lesions": torch.zeros_like(target)}


def train(run, steps=12, batches=None, settings=None, **options):
    torch.manual_seed(0)
    recipe = ShadingRecipe(ShadingNet((16, 16)), RecipeSettings("cpu", 1.2e-3))
    train_loop(recipe, batches or Miscalibrated(), steps, run, settings or {"seed": 0}, checkpoint_every=4, **options)
    return recipe.network.state_dict()


def test_the_network_learns(tmp_path):
    train(tmp_path, steps=60)
    errors = [float(row["error"]) for row in csv.DictReader((tmp_path / HISTORY).read_text().splitlines())]
    assert errors[-1] < errors[0] / 3


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    def interrupt(fraction, step):
        if fraction > 0.55:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", progress=interrupt)
    fractions = []
    resumed = train(tmp_path / "broken", progress=lambda fraction, step: fractions.append(fraction))
    assert len(fractions) == 5  # it was stopped after step 7 of 12, and loses none
    torch.testing.assert_close(resumed, train(tmp_path / "whole"), rtol=0, atol=0)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    with pytest.raises(CBCTError, match="not finite at step 8"):
        train(tmp_path, batches=Miscalibrated(broken_at=7))
    assert saved_state(tmp_path)["history"][-1]["step"] == 4


@pytest.mark.skipif(not hasattr(torch.amp, "GradScaler"), reason="torch 2.2 scales losses only on a GPU")
def test_a_checkpoint_holds_the_loss_scaler(tmp_path):
    saved, resumed = (UNet(2).training_recipe(RecipeSettings("cpu", 1e-3)) for _ in range(2))
    saved.scalers, resumed.scalers = ([torch.amp.GradScaler("cpu", scale)] for scale in (512.0, 65536.0))
    save_checkpoint(tmp_path, saved, {})
    restore(tmp_path, resumed)
    assert resumed.scalers[0].get_scale() == 512


def test_it_overwrites_neither_another_run_nor_other_files(tmp_path):
    train(tmp_path / "run", steps=1)
    with pytest.raises(CBCTError, match="different seed"):
        train(tmp_path / "run", settings={"seed": 1})
    with pytest.raises(CBCTError, match="not a training run"):
        train(tmp_path)
