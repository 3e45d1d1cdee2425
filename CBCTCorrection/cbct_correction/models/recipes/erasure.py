"""The loss that keeps disease: a patient must get the same correction with it as without it."""

from torch import Tensor
from torch.nn import functional

from cbct_correction.models.network import Network
from cbct_correction.models.recipes.recipe import Batch, Losses

_TOLERANCE = 0.03
"""Up to this difference in density the loss is quadratic, so that the worst cases count most."""


def erasure_losses(
    network: type[Network], batch: Batch, fields: Tensor, lesion_weight: float, organ_weight: float
) -> Losses:
    """A simulated batch starts with the diseased slabs, and ends with their healthy twins."""
    lesions, organs = batch["disease"].split(1, 1)
    count = len(lesions)
    scan = batch["scan"][:count]
    diseased, healthy = network.render(scan, fields[:count]), network.render(scan, fields[-count:])

    def mean_in(where: Tensor, least_voxels: int) -> Tensor:
        loss = functional.smooth_l1_loss(diseased * where, healthy * where, reduction="sum", beta=_TOLERANCE)
        return loss / (where.sum() + least_voxels)

    return {
        "lesions": lesion_weight * mean_in(lesions, 300),
        "organs": organ_weight * mean_in(organs, 3000),
    }
