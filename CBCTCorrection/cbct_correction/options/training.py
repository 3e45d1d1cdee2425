"""Options of training."""

from dataclasses import dataclass

from cbct_correction.options import DEVICES, NETWORKS, SECOND_STAGE_NETWORKS, Options, option


@dataclass(frozen=True)
class PretrainOptions(Options):
    """What is None comes from the run being resumed, or is what made the bundled model."""

    network: str | None = option(
        None, "The network to train. (default: shading)", choices=NETWORKS + SECOND_STAGE_NETWORKS
    )
    steps: int | None = option(None, "Number of updates.", limits=(1, 10_000_000))
    batch_size: int | None = option(None, "Slabs in each update.", limits=(1, 256))
    seed: int | None = option(None, "Seed of the starting weights and of the simulation.", limits=(0, 2**32 - 1))
    workers: int = option(1, "Processes that simulate beside the training one.", limits=(0, 64))
    device: str = option("auto", "Where the network trains.", choices=DEVICES)


@dataclass(frozen=True)
class TrainOptions(Options):
    """The settings of `train` and `cross_validate`. Each field's text below says what it sets.

    What is None comes from the settings file, the run being resumed, the starting model or the network's preset.
    A value outside its limits raises `CBCTError`.

    Example:
        >>> TrainOptions(network="unet", steps=5000, filters=32)
    """

    network: str | None = option(None, "The network to train from scratch.", choices=NETWORKS)
    steps: int | None = option(None, "Number of updates.", limits=(1, 10_000_000))
    batch_size: int | None = option(None, "Patches in each update, over all processes.", limits=(1, 1024))
    learning_rate: float | None = option(None, "The optimiser's step size.", limits=(1e-6, 0.1))
    retrain_blocks: int | None = option(
        None, "How many of a unet's deepest blocks are fine-tuned; 0 retrains everything.", limits=(0, 3)
    )
    filters: int | None = option(None, "Channels of the first level, such as 16, 32 or 64.", limits=(2, 64))
    blocks: int | None = option(None, "Blocks in each path of a unet.", limits=(4, 5))
    patch_size: int | None = option(None, "Width of a training patch, in the network's pixels.", limits=(16, 512))
    spacing_mm: float | None = option(None, "The network's pixel size.", limits=(0.25, 20))
    slice_mm: float | None = option(None, "The network's slice spacing.", limits=(0.25, 20))
    mismatch: str | None = option(
        None, "Whether the loss counts gas and outline that only one scan of a pair has.", choices=("exclude", "keep")
    )
    validation_share: float | None = option(None, "Share of the patients that is held out.", limits=(0.01, 0.9))
    validate_every: int | None = option(None, "Steps between validations.", limits=(1, 100_000))
    seed: int | None = option(None, "Seed of the split, the starting weights and the patches.", limits=(0, 2**32 - 1))
    device: str | None = option(None, "Where the network trains.", choices=DEVICES)
