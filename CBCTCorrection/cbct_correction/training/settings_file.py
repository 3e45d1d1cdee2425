"""The settings of `train` as TOML. Standard library only."""

import difflib
import json
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.models.catalog import bundled_models
from cbct_correction.options.training import TrainOptions
from cbct_correction.training.files import FORMAT_VERSION

_FROM, _VERSION = "from", "format_version"


def read_settings(path: Path) -> tuple[TrainOptions, str | Path | None]:
    """The options, and the starting model if the file names one. A model's path is relative to the file."""
    table = read_toml(path)
    try:
        return parse_settings(table, path.parent)[:2]
    except CBCTError as error:
        raise CBCTError(f"In '{path}': {error}") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise CBCTError(f"Cannot read '{path}': {error.strerror}.") from error
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise CBCTError(f"'{path}' is not TOML in UTF-8: {error}.") from error
    if not table:
        raise CBCTError(f"In '{path}': There are no settings.")
    return table


def parse_settings(
    table: dict[str, Any], folder: Path, others: tuple[str, ...] = ()
) -> tuple[TrainOptions, str | Path | None, dict[str, Any]]:
    """Also returns the values of the keys in `others`, unchecked. One `CBCTError` names every wrong setting."""
    known = [*(entry.name for entry in fields(TrainOptions)), _FROM, _VERSION, *others]
    values: dict[str, Any] = {}
    problems = []
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        guess = "".join(f"; did you mean {word}?" for word in difflib.get_close_matches(name, known, 1))
        if isinstance(value, dict) and name not in others:
            problems.append(f"[{key}] is a table" + (guess or "; write the settings with no heading."))
        elif name in values:
            problems.append(f"{name} is set twice.")
        elif name in known:
            values[name] = value
        else:
            problems.append(f"{key!r} is not a setting{guess or '.'}")
    rest = {name: values.pop(name) for name in others if name in values}
    if (version := values.pop(_VERSION, FORMAT_VERSION)) != FORMAT_VERSION:
        problems.append(f"{_VERSION} is {version!r}, and this CBCTCorrection reads {FORMAT_VERSION}.")
    try:
        start = model_named(_FROM, values.pop(_FROM), folder) if _FROM in values else None
    except CBCTError as error:
        problems.append(str(error))
    try:
        chosen = TrainOptions(**values)
    except CBCTError as error:
        problems.append(str(error))
    if problems:
        raise CBCTError(" ".join(problems))
    return chosen, start, rest


def model_named(key: str, value: object, folder: Path) -> str | Path:
    """A bundled model's name, or a path from `folder`."""
    if not isinstance(value, str) or not value.strip():
        raise CBCTError(f"{key} must be a model's name or path in quotes, not {value!r}.")
    if any(character < " " for character in value):  # TOML has read the \n of "C:\new" as a line break.
        raise CBCTError(f"{key} holds a backslash. Write the path in single quotes, or with forward slashes.")
    return value if value in bundled_models() else folder / Path(value).expanduser()


def write_settings(path: Path, settings: dict[str, Any], start: str | None) -> None:
    table = {_VERSION: FORMAT_VERSION, **({_FROM: start} if start else {}), **settings}
    with replacing(path) as draft:  # TOML spells numbers and plain words as JSON does.
        draft.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in table.items()), "utf-8")
