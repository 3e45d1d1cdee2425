import pytest
import torch

from cbct_correction.models.networks.res_cycle_gan import Generator
from cbct_correction.models.networks.unet import UNet
from cbct_correction.models.recipes.batch_norm import refresh_statistics
from cbct_correction.models.recipes.recipe import RecipeSettings


def batch(depth):
    target = 0.5 + torch.rand(4, 1, depth, 16, 16, generator=torch.Generator().manual_seed(0))
    return {"scan": 0.7 * target, "target": target, "lesions": torch.zeros_like(target), "seed": torch.tensor(0)}


@pytest.mark.parametrize(("make", "depth"), [(lambda: UNet(4), 1), (lambda: Generator(4, quick=True), 5)])
def test_a_redrawing_network_learns_and_new_statistics_change_nothing_it_draws(make, depth):
    torch.manual_seed(0)
    recipe, pairs = make().pretraining_recipe(RecipeSettings("cpu", 2e-2)), batch(depth)
    errors = [recipe.step(pairs, step / 80)["error"] for step in range(80)]
    assert errors[-1] < 0.6 * errors[0]

    network = recipe.network.eval()
    before = network.draw(pairs["scan"])
    refresh_statistics(network, [pairs["scan"]])
    torch.testing.assert_close(network.draw(pairs["scan"]), before, atol=1e-3, rtol=0)
    for module in network.modules():
        module.training = "BatchNorm" in type(module).__name__
    torch.testing.assert_close(network.draw(pairs["scan"]), before, atol=0.05, rtol=0)


def test_a_quick_generator_starts_by_treating_a_stack_as_its_slices():
    network, stack = Generator(2, quick=True).eval(), batch(5)["scan"]
    torch.nn.init.normal_(network.head.weight.data[:, :, 1])
    slices = torch.cat([network.draw(plane) for plane in stack.split(1, 2)], 2)
    assert not torch.allclose(slices, stack, atol=1e-4)
    torch.testing.assert_close(slices, network.draw(stack))


def test_fine_tuning_does_not_teach_a_trained_generator_to_undo_its_correction():
    def brightening(fine_tuning):
        torch.manual_seed(0)
        generator, scan = Generator(2), batch(5)["scan"][:1]
        torch.nn.init.constant_(generator.head.bias, 0.1)
        target = generator.draw(scan).detach()
        recipe = generator.training_recipe(RecipeSettings("cpu", 1e-3, fine_tuning))
        for step in range(10):
            recipe.step({"scan": scan, "target": target}, step / 10)
        return float((generator.draw(scan).detach() - scan).mean() / (target - scan).mean())

    assert brightening(fine_tuning=True) == pytest.approx(1, abs=0.05)
    assert brightening(fine_tuning=False) < 0.9  # what the cycle does beside a new reverse generator
