"""Options, declared once for the command line, the panels and Python. Standard library only."""

import re
from dataclasses import dataclass, field, fields
from typing import Any

from cbct_correction.errors import CBCTError

SOFTWARE = "CBCTCorrection"
PLAIN_TEXT = r" -\[\]-~"
"""The characters that fit every DICOM character set: printable ASCII but the backslash, which parts values."""
DEFAULT_MODEL = "shading"
DEVICES = ("auto", "cpu", "cuda")


def option(default: Any, description: str, *, choices: tuple[str, ...] = (), limits: tuple[float, ...] = ()) -> Any:
    """A dataclass field that carries its help text and its allowed `choices` or inclusive `limits`."""
    return field(default=default, metadata={"help": description, "choices": choices, "limits": limits})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Options:
    """Base of every set of options: checks the values, and spells them as command-line flags."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            value, choices, limits = getattr(self, entry.name), entry.metadata["choices"], entry.metadata["limits"]
            if choices and value not in choices:
                raise CBCTError(f"{entry.name} must be one of {', '.join(choices)}, not {value!r}.")
            if limits and not limits[0] <= value <= limits[1]:
                raise CBCTError(f"{entry.name} must be between {limits[0]} and {limits[1]}, not {value}.")

    def as_arguments(self) -> list[str]:
        return [f"{flag(entry.name)}={getattr(self, entry.name)}" for entry in fields(self)]


@dataclass(frozen=True)
class CorrectionOptions(Options):
    device: str = option("auto", "Where the network runs. auto takes a CUDA GPU if one works.", choices=DEVICES)
    overlap: float = option(0.75, "Share of a patch that overlaps its neighbour.", limits=(0.0, 0.9))
    blend: str = option(
        "tapered", "How overlapping patches are averaged. tapered hides their edges.", choices=("tapered", "uniform")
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
