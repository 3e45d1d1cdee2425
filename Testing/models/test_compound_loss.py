import pytest
import torch

from cbct_correction.models.recipes import compound_loss as loss

ZEROS, ONES = torch.zeros(1, 1, 1, 1, 2), torch.ones(1, 1, 1, 1, 2)


def row(*values):
    return torch.tensor(values, dtype=torch.float32).view(1, 1, 1, 1, -1)


def test_the_lp_term_is_the_mean_of_the_error_to_the_power_of_one_and_a_half():
    assert loss.mean_lp(row(4, -9), ZEROS, ONES) == pytest.approx((8 + 27) / 2)
    assert loss.mean_lp(row(4, -9), ZEROS, row(1, 0)) == pytest.approx(8 / 2)


@pytest.mark.parametrize("axis", [2, 3, 4])
def test_the_gradient_term_compares_magnitudes_along_each_axis(axis):
    image, target, holed = (row(*values).transpose(axis, 4) for values in ((0, 3, 1), (5, 4, 9), (1, 1, 0)))
    everywhere = torch.ones_like(image)
    assert loss.gradient_magnitude_distance(image, target, everywhere) == pytest.approx((2**2 + 3**2) / 3)
    assert loss.gradient_magnitude_distance(image, target, holed) == pytest.approx(2**2 / 3)


def test_the_generators_terms_have_the_papers_weights():
    ct = loss.Images(real=ZEROS, synthetic=row(4, 0), cycled=row(1, 0))
    cbct = loss.Images(real=ZEROS, synthetic=row(0, 9), cycled=row(4, 4))
    terms = loss.generator_losses(ct, cbct, [row(0.2, 0.4), row(0.9, 0.9)], ONES)
    assert {name: float(term) for name, term in terms.items()} == pytest.approx(
        {
            "adversarial": 0.7 + 0.1,
            "cycle_lp": 10 * (1 / 2 + 8),
            "synthetic_lp": 8 / 2 + 27 / 2,
            "cycle_gradient": 10 * (1 / 2 + 0),
            "synthetic_gradient": 16 / 2 + 81 / 2,
        }
    )


def test_the_discriminators_are_to_say_one_for_real_and_zero_for_synthetic():
    total = loss.discriminator_loss([row(1, 0.5), row(0.9, 0.9)], [row(0.2, 0.4), row(0, 0.1)])
    assert total == pytest.approx(0.25 + 0.1 + 0.3 + 0.05)
