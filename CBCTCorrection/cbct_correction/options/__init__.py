"""Options, declared once for the command line, the panels and Python. Standard library only."""

from dataclasses import dataclass, field, fields
from numbers import Real
from pathlib import Path
from typing import Any

from cbct_correction.errors import CBCTError

SOFTWARE = "CBCTCorrection"
PLAIN_TEXT = r" -\[\]-~"
"""The characters that fit every DICOM character set: printable ASCII but the backslash, which parts values."""
DEFAULT_MODEL = "shading"
DEVICES = ("auto", "cpu", "cuda")


def _networks_in(folder: str) -> tuple[str, ...]:
    """A network is named after its file, so that listing the networks imports none of them, and no torch."""
    files = (Path(__file__).parents[1] / "models" / folder).glob("[a-z]*.py")
    return tuple(sorted(file.stem.replace("_", "-") for file in files))


NETWORKS, SECOND_STAGE_NETWORKS = _networks_in("networks"), _networks_in("networks/second_stage")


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
            if entry.metadata["kind"] is bool and not isinstance(value, bool):
                problems.append(f"{entry.name} must be True or False, not {value!r}.")
            elif choices and value not in choices:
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
        given = [(flag(name), value) for name, value in self.given().items() if value is not False]
        return [name if value is True else f"{name}={value}" for name, value in given]
