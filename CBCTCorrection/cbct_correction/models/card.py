"""What a model file says about itself. Reading it needs no torch."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from cbct_correction.errors import CBCTError

FORMAT_VERSION = 1
_KEY = "cbct_correction"
_MAX_FILE_BYTES = 2 << 30


@dataclass(frozen=True)
class ModelCard:
    name: str
    description: str
    architecture: str
    settings: dict[str, Any]
    """The network's constructor arguments."""
    spacing_mm: tuple[float, ...]
    """The voxel size at which the network works, as (z, y, x)."""
    window_hu: tuple[float, ...]
    """The network sees the scan clipped to this range."""
    patch_size: tuple[int, ...]
    """In voxels, as (z, y, x); 0 takes the whole axis."""
    leave_alone_hu: tuple[float, ...] = (0.0, 0.0)
    """A correction whose mean is below the first value is not applied; from the second on it is applied in full."""
    training: dict[str, Any] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        valid = {
            "spacing_mm": len(self.spacing_mm) == 3 and all(0.25 <= mm <= 20 for mm in self.spacing_mm),
            "patch_size": len(self.patch_size) == 3 and all(n in range(1025) for n in self.patch_size),
            "window_hu": len(self.window_hu) == 2 and self.window_hu[0] < self.window_hu[1],
            "leave_alone_hu": len(self.leave_alone_hu) == 2 and self.leave_alone_hu[0] <= self.leave_alone_hu[1],
        }
        for name, is_valid in valid.items():
            if not is_valid:
                raise ValueError(f"impossible {name}")

    def patch_in(self, shape: Sequence[int]) -> list[int]:
        return [patch or whole for patch, whole in zip(self.patch_size, shape, strict=True)]

    def as_metadata(self) -> dict[str, str]:
        return {_KEY: json.dumps({"format_version": FORMAT_VERSION, **asdict(self)})}


def read_card(path: Path) -> ModelCard:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise CBCTError(f"{path} is not a model: it is larger than 2 GB.")
        with safe_open(str(path), framework="numpy") as file:
            metadata = file.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise CBCTError(f"{path} is not a model: it is cut short or no safetensors file ({error}).") from error
    if _KEY not in metadata:
        raise CBCTError(f"{path} is not a CBCTCorrection model: it holds weights but no model card.")
    try:
        entries = dict(json.loads(metadata[_KEY]))
        if (version := entries.pop("format_version")) > FORMAT_VERSION:
            raise CBCTError(f"{path} has model format {version}, which needs a newer CBCTCorrection.")
        entries |= {key: tuple(value) for key, value in entries.items() if isinstance(value, list)}
        return ModelCard(**entries)
    except (KeyError, TypeError, ValueError) as error:
        raise CBCTError(f"{path} has a damaged model card: {error}.") from error
