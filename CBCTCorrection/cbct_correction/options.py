"""Options, declared once for the command line, the panels and Python. Standard library only."""

import re
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from cbct_correction.errors import CBCTError

SOFTWARE = "CBCTCorrection"
PLAIN_TEXT = r" -\[\]-~"
"""The characters that fit every DICOM character set: printable ASCII but the backslash, which parts values."""
DEFAULT_MODEL = "shading"
NETWORKS = ("shading", "unet", "res-cycle-gan")
DEVICES = ("auto", "cpu", "cuda")


def option(default: Any, description: str, *, choices: tuple[str, ...] = (), limits: tuple[float, ...] = ()) -> Any:
    """A dataclass field that carries its help text and its allowed `choices` or inclusive `limits`.

    A default of None leaves the value to the program. Its type is then that of the first choice or limit.
    """
    kind = type((*choices, *limits)[0] if default is None else default)
    return field(default=default, metadata={"help": description, "choices": choices, "limits": limits, "kind": kind})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Options:
    """Base of every set of options: checks the values, and spells them as command-line flags."""

    def __post_init__(self) -> None:
        problems = []
        for entry in fields(self):
            value, choices, limits = getattr(self, entry.name), entry.metadata["choices"], entry.metadata["limits"]
            if value is None and entry.default is None:
                continue
            if choices and value not in choices:
                problems.append(f"{entry.name} must be one of {', '.join(choices)}, not {value!r}.")
            elif limits and (isinstance(value, bool) or not isinstance(value, Real)):
                problems.append(f"{entry.name} must be a number, not {value!r}.")
            elif limits and not limits[0] <= value <= limits[1]:
                problems.append(f"{entry.name} must be between {limits[0]} and {limits[1]}, not {value}.")
            elif limits and entry.metadata["kind"] is int and value != int(value):
                problems.append(f"{entry.name} must be a whole number, not {value}.")
            elif limits:
                object.__setattr__(self, entry.name, entry.metadata["kind"](value))  # 1e4 steps are 10000
        if problems:
            raise CBCTError(" ".join(problems))

    def given(self) -> dict[str, Any]:
        """The values that are not left to the program."""
        return {entry.name: value for entry in fields(self) if (value := getattr(self, entry.name)) is not None}

    def as_arguments(self) -> list[str]:
        return [f"{flag(name)}={value}" for name, value in self.given().items()]


@dataclass(frozen=True)
class CorrectionOptions(Options):
    device: str = option("auto", "Where the network runs. auto takes a CUDA GPU if one works.", choices=DEVICES)
    overlap: float | None = option(
        None, "Share of a patch that overlaps its neighbour. Each network has its own default.", limits=(0.0, 0.9)
    )
    blend: str = option(
        "tapered", "How overlapping patches are averaged. tapered hides their edges.", choices=("tapered", "uniform")
    )
    tiling: str = option(
        "standard",
        "harms runs res-cycle-gan as published: 78x78x2 overlap, averaged equally.",
        choices=("standard", "harms"),
    )


@dataclass(frozen=True)
class MeasureOptions(Options):
    region: str = option(
        "body", "What is compared: the body inside the field of view, or the whole image.", choices=("body", "whole")
    )
    gas: str = option(
        "keep", "Whether gas that only the scan or only the reference has is compared.", choices=("keep", "exclude")
    )
    roi_size_mm: float = option(10.0, "Edge of the cubes made from points and placed automatically.", limits=(1, 100))


@dataclass(frozen=True)
class Tolerances(Options):
    """Our defaults, not a standard."""

    max_me_hu: float = option(30.0, "Largest mean error that passes, of either sign.", limits=(0, 5000))
    max_mae_hu: float = option(80.0, "Largest mean absolute error that passes.", limits=(0, 5000))
    max_roi_error_hu: float = option(
        40.0, "Largest difference of an ROI's mean from the reference or its expected value.", limits=(0, 5000)
    )
    max_snu: float = option(0.05, "Largest spatial non-uniformity that passes.", limits=(0, 5))
    max_detail_change: float = option(0.2, "Largest share of fine structure lost or gained.", limits=(0, 5))
    min_anatomy: float = option(0.8, "Lowest correlation with the scan's coarser structure.", limits=(-1, 1))
    max_outline_shift_mm: float = option(2.0, "Farthest that the body outline may move.", limits=(0, 500))
    max_gas_shift_mm: float = option(4.0, "Farthest that a gas pocket may move.", limits=(0, 500))


@dataclass(frozen=True)
class EquipmentOptions(Options):
    """What an exported series names as its scanner. Planning systems choose the density curve by it."""

    manufacturer: str = option(SOFTWARE, "Manufacturer in DICOM output.", limits=(1, 64))
    equipment_model: str = option("Corrected CBCT", "Manufacturer's Model Name in DICOM output.", limits=(1, 64))
    station_name: str = option(SOFTWARE, "Station Name in DICOM output.", limits=(1, 16))
    serial_number: str = option(SOFTWARE, "Device Serial Number in DICOM output.", limits=(1, 64))

    def __post_init__(self) -> None:
        for entry in fields(self):
            text, (fewest, most) = getattr(self, entry.name), entry.metadata["limits"]
            if not re.fullmatch(f"[{PLAIN_TEXT}]{{{fewest},{most}}}", text) or text.isspace():
                raise CBCTError(f"{entry.name} must be {fewest} to {most} ASCII characters, without a backslash.")


@dataclass(frozen=True)
class BatchOptions(Options):
    cbct_scanners: str = option("", "Makers or models, separated by commas, whose series are all CBCTs.")
    ct_scanners: str = option("", "Makers or models, separated by commas, whose series are all planning CTs.")


@dataclass(frozen=True)
class PretrainOptions(Options):
    steps: int = option(14_600, "Number of updates.", limits=(1, 10_000_000))
    batch_size: int = option(4, "Slabs in each update.", limits=(1, 256))
    seed: int = option(0, "Seed of the starting weights and of the simulation.", limits=(0, 2**32 - 1))
    workers: int = option(1, "Processes that simulate beside the training one.", limits=(0, 64))
    device: str = option("auto", "Where the network trains.", choices=DEVICES)


@dataclass(frozen=True)
class TrainOptions(Options):
    """What is None comes from the settings file, the run being resumed, the starting model or the network."""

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
