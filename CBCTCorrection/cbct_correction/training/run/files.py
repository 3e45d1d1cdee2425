"""What a run's folder holds. Standard library only, so that the panel can follow a run."""

import csv
from pathlib import Path

from cbct_correction.errors import CBCTError

FORMAT_VERSION = 1

CHECKPOINT = "checkpoint.safetensors"
MODEL = "model.safetensors"
START = "start.safetensors"
SETTINGS = "settings.toml"
HISTORY = "history.csv"
PREVIEWS = "previews"
CACHE = ".pairs"

VALIDATION_MAE, VALIDATION_SSIM = "validation_mae_hu", "validation_ssim"


def read_history(run: Path) -> dict[str, list[float]]:
    """By column. Empty before the first validation."""
    try:
        names, *rows = csv.reader((run / HISTORY).read_text("utf-8-sig").splitlines())
        return {name: [float(row[column]) for row in rows] for column, name in enumerate(names)}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, IndexError, csv.Error) as error:
        raise CBCTError(f"Cannot read {run / HISTORY}: {error}") from error
