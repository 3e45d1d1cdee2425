"""The models that the Train panel has made. Slicer's settings keep their paths."""

import json
from contextlib import suppress
from pathlib import Path

import qt

SETTING = "CBCTCorrection/TrainedModels"


def trainedModels() -> list[Path]:
    """Those that are still there."""
    return [path for path in map(Path, _stored()) if path.is_file()]


def rememberModel(path: Path) -> None:
    # Missing ones are kept, as their drive may only be disconnected.
    qt.QSettings().setValue(SETTING, json.dumps(list(dict.fromkeys([*_stored(), str(path)]))))


def _stored() -> list[str]:
    with suppress(TypeError, ValueError):  # The settings file can be edited by hand.
        return [str(path) for path in json.loads(qt.QSettings().value(SETTING, "[]"))]
    return []
