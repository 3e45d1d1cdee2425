"""What belongs to the clinic and not to a scene, and so is kept in Slicer's settings."""

import json
from contextlib import suppress
from pathlib import Path

import qt

from cbct_correction.options import Options
from CBCTCorrectionLib.scene.settings import AnyOptions, parseOptions

TRAINED_MODELS = "CBCTCorrection/TrainedModels"


def savedOptions(prefix: str, defaults: AnyOptions) -> AnyOptions:
    return parseOptions(lambda name: str(qt.QSettings().value(prefix + name, "")), defaults)


def saveOptions(prefix: str, options: Options) -> None:
    for name, value in options.given().items():
        qt.QSettings().setValue(prefix + name, str(value))


def trainedModels() -> list[Path]:
    """Those that the Train panel has made, and that are still there."""
    return [path for path in map(Path, _stored()) if path.is_file()]


def rememberModel(path: Path) -> None:
    # Missing ones are kept, as their drive may only be disconnected.
    qt.QSettings().setValue(TRAINED_MODELS, json.dumps(list(dict.fromkeys([*_stored(), str(path)]))))


def _stored() -> list[str]:
    with suppress(TypeError, ValueError):  # The settings file can be edited by hand.
        return [str(path) for path in json.loads(qt.QSettings().value(TRAINED_MODELS, "[]"))]
    return []
