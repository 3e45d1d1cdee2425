"""What a model file says about itself. Standard library only, so that a panel can list models at once."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cbct_correction.errors import CBCTError

FORMAT_VERSION = 1
_KEY = "cbct_correction"
_MAX_FILE_BYTES, _MAX_HEADER_BYTES = 2 << 30, 16 << 20
_MAX_SETTINGS_CHARACTERS = 500
_MAX_PATCH, _MAX_PATCH_VOXELS = (128, 1024, 1024), 1 << 22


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
            "text": all(isinstance(text, str) for text in (self.name, self.description, self.architecture)),
            "entries": all(isinstance(entries, dict) for entries in (self.settings, self.training, self.results)),
            "settings": len(json.dumps(self.settings)) <= _MAX_SETTINGS_CHARACTERS,
            "spacing_mm": len(self.spacing_mm) == 3 and all(0.25 <= mm <= 20 for mm in self.spacing_mm),
            "patch_size": len(self.patch_size) == 3
            and all(type(n) is int and 0 <= n <= most for n, most in zip(self.patch_size, _MAX_PATCH, strict=True))
            and math.prod(filter(None, self.patch_size)) <= _MAX_PATCH_VOXELS,
            "window_hu": len(self.window_hu) == 2 and -1e5 < self.window_hu[0] < self.window_hu[1] < 1e5,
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
    """A safetensors file starts with the length of its JSON header, in eight bytes."""
    try:
        with path.open("rb") as file:
            size, length = path.stat().st_size, int.from_bytes(file.read(8), "little")
            if size > _MAX_FILE_BYTES or length > _MAX_HEADER_BYTES:
                raise CBCTError(f"{path} is not a model: it is larger than 2 GB, or no safetensors file.")
            header = dict(json.loads(file.read(length)))
        metadata = dict(header.pop("__metadata__", {}))
        if 8 + length + max((tensor["data_offsets"][1] for tensor in header.values()), default=0) != size:
            raise ValueError("its size is not that of its weights")
    except (OSError, LookupError, TypeError, ValueError, RecursionError) as error:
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
