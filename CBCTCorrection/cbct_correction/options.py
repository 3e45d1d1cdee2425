"""Options, declared once for the command line, the panels and Python. Standard library only."""

from dataclasses import dataclass, field, fields
from typing import Any

from cbct_correction.errors import CBCTError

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
class PretrainOptions(Options):
    steps: int = option(22_000, "Number of updates.", limits=(1, 10_000_000))
    batch_size: int = option(4, "Slabs in each update.", limits=(1, 256))
    seed: int = option(0, "Seed of the starting weights and of the simulation.", limits=(0, 2**32 - 1))
    workers: int = option(1, "Processes that simulate beside the training one.", limits=(0, 64))
    device: str = option("auto", "Where the network trains.", choices=DEVICES)
