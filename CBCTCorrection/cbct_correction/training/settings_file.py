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
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise CBCTError(f"Cannot read '{path}': {error.strerror}.") from error
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise CBCTError(f"'{path}' is not TOML in UTF-8: {error}.") from error

    options = [entry.name for entry in fields(TrainOptions)]
    values: dict[str, Any] = {}
    problems = [] if table else ["There are no settings."]
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if isinstance(value, dict):
            problems.append(f"[{key}] is a table; write the settings with no heading.")
        elif name in values:
            problems.append(f"{name} is set twice.")
        elif name in (*options, _FROM, _VERSION):
            values[name] = value
        else:
            guess = difflib.get_close_matches(name, [*options, _FROM], 1)
            problems.append(f"{key!r} is not a setting" + (f"; did you mean {guess[0]}?" if guess else "."))
    start = values.pop(_FROM, None)
    if not isinstance(start, str | None):
        problems.append(f"{_FROM} must be a model's name or path in quotes, not {start!r}.")
    if (version := values.pop(_VERSION, FORMAT_VERSION)) != FORMAT_VERSION:
        problems.append(f"{_VERSION} is {version!r}, and this CBCTCorrection reads {FORMAT_VERSION}.")
    try:
        chosen = TrainOptions(**values)
    except CBCTError as error:
        problems.append(str(error))
    if problems:
        raise CBCTError(f"In '{path}': {' '.join(problems)}")
    return chosen, start if start is None or start in bundled_models() else path.parent / Path(start).expanduser()


def write_settings(path: Path, settings: dict[str, Any], start: str | None) -> None:
    table = {_VERSION: FORMAT_VERSION, **({_FROM: start} if start else {}), **settings}
    with replacing(path) as draft:  # TOML spells numbers and plain words as JSON does.
        draft.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in table.items()), "utf-8")
