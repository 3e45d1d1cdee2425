"""What the panels call each model, and what they say that it is for. No Qt."""

from collections.abc import Iterable
from pathlib import Path

from cbct_correction import CBCTError
from cbct_correction.models.card import read_card
from cbct_correction.models.catalog import bundled_models, find_model
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.training.run.files import MODEL


def modelTitles(trained: Iterable[Path]) -> dict[str, str]:
    """By the name or path that `--model` takes, with the default first."""
    titles = {DEFAULT_MODEL: f"{DEFAULT_MODEL} (default)"}
    titles |= {name: name for name in bundled_models() if name not in titles}
    return titles | {str(path): f"{modelName(path)} (trained)" for path in trained}


def modelName(nameOrFile: str | Path) -> str:
    """A file goes by its own name, or by its run's folder, since all models fine-tuned from one share a card's name."""
    path = Path(nameOrFile)
    return path.parent.name if path.name == MODEL else path.stem


def describeModel(nameOrFile: str) -> str:
    """The line from the model's card. It is empty if the file is no model, which Apply will explain."""
    try:
        return read_card(find_model(nameOrFile)).description
    except CBCTError:
        return ""
