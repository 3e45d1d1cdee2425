"""TOML files that users type. Standard library only."""

import difflib
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cbct_correction.errors import CBCTError

VERSION_KEY = "format_version"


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


def named_values(
    table: dict[str, Any], known: Sequence[str], format_version: int, tables: Sequence[str] = ()
) -> tuple[dict[str, Any], list[str]]:
    """The values by their `known` names, however those are spelt, and a sentence for each wrong key.

    Only the names in `tables` may be headings.
    """
    values: dict[str, Any] = {}
    problems = []
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        guess = "".join(f"; did you mean {word}?" for word in difflib.get_close_matches(name, [*known, VERSION_KEY], 1))
        if isinstance(value, dict) and name not in tables:
            problems.append(f"[{key}] is a table" + (guess or "; write the settings with no heading."))
        elif name in values:
            problems.append(f"{name} is set twice.")
        elif name in [*known, VERSION_KEY]:
            values[name] = value
        else:
            problems.append(f"{key!r} is not a setting{guess or '.'}")
    if (version := values.pop(VERSION_KEY, format_version)) != format_version:
        problems.append(f"{VERSION_KEY} is {version!r}, and this CBCTCorrection reads {format_version}.")
    return values, problems
