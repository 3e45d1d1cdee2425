"""The settings of `train` as TOML. Standard library only."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.io.settings import VERSION_KEY, named_values, read_toml
from cbct_correction.models.catalog import bundled_models
from cbct_correction.options.training import TrainOptions
from cbct_correction.training.run.files import FORMAT_VERSION

_FROM = "from"


def read_settings(path: Path) -> tuple[TrainOptions, str | Path | None]:
    """The options, and the starting model if the file names one. A model's path is relative to the file."""
    table = read_toml(path)
    try:
        return parse_settings(table, path.parent)[:2]
    except CBCTError as error:
        raise CBCTError(f"In '{path}': {error}") from error


def parse_settings(
    table: dict[str, Any], folder: Path, others: tuple[str, ...] = ()
) -> tuple[TrainOptions, str | Path | None, dict[str, Any]]:
    """Also returns the values of the keys in `others`, unchecked. One `CBCTError` names every wrong setting."""
    known = [*(entry.name for entry in fields(TrainOptions)), _FROM, *others]
    values, problems = named_values(table, known, FORMAT_VERSION, others)
    rest = {name: values.pop(name) for name in others if name in values}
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
    table = {VERSION_KEY: FORMAT_VERSION, **({_FROM: start} if start else {}), **settings}
    with replacing(path) as draft:  # TOML spells numbers and plain words as JSON does.
        draft.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in table.items()), "utf-8")
