"""A model is one safetensors file: weights and a card. Nothing in it is ever executed."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.models.card import ModelCard, read_card
from cbct_correction.models.catalog import find_model
from cbct_correction.models.network import Network
from cbct_correction.models.registry import network_class
from cbct_correction.options import DEFAULT_MODEL, NETWORKS, SECOND_STAGE_NETWORKS

_LARGEST_UNIT = 256
"""Every slice is padded to a multiple of the network's coarsest pixel."""


@dataclass(frozen=True)
class Model:
    card: ModelCard
    network: Network
    sha256: str
    path: Path | None = None


def load_model(name_or_file: str | Path = DEFAULT_MODEL) -> Model:
    """Loads a model, which `correct` can then use for many scans.

    Args:
        name_or_file: A bundled model's name, or a `.safetensors` file that `train` wrote.

    Returns:
        The network, its card and the file's SHA-256.

    Raises:
        CBCTError: The file is missing, damaged, or made by a newer version.

    Example:
        >>> load_model("unet").card.spacing_mm
        (6.0, 4.0, 4.0)
    """
    path = find_model(name_or_file)
    card = read_card(path)
    if card.architecture not in NETWORKS + SECOND_STAGE_NETWORKS:
        raise CBCTError(f"{path} holds a '{card.architecture}' network, which needs a newer CBCTCorrection.")
    content = path.read_bytes()
    try:
        stored = safetensors.torch.load(content)
        weights = {name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in stored.items()}
        with torch.device("meta"):  # allocates nothing, whatever sizes the card claims
            network = network_class(card.architecture)(**card.settings)
        network.load_state_dict(weights, assign=True)
    except (safetensors.SafetensorError, RuntimeError, TypeError, ValueError, LookupError) as error:
        raise CBCTError(f"{path} is a damaged model: its weights do not fit its card.") from error
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise CBCTError(f"{path} is a damaged model: some of its weights are not finite.")
    if any(unit > _LARGEST_UNIT or size % unit for size, unit in zip(card.patch_size, network.multiple, strict=True)):
        raise CBCTError(f"{path} is a damaged model: its network cannot take patches of {card.patch_size}.")
    return Model(card, network.channels_last().eval(), hashlib.sha256(content).hexdigest(), path)


def save_model(card: ModelCard, network: torch.nn.Module, path: Path) -> None:
    """Stores the weights in half precision, which halves the file. Batch-norm statistics would not fit in it."""
    state = network.state_dict() | {name: weight.detach().half() for name, weight in network.named_parameters()}
    weights = {name: tensor.cpu().contiguous() for name, tensor in state.items()}
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(weights, card.as_metadata()))
