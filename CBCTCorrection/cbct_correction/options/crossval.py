"""Options of cross-validation."""

from dataclasses import dataclass

from cbct_correction.errors import CBCTError
from cbct_correction.options import Options, option

DEFAULT_FOLDS = 5
TISSUE_SHADING, RANDOM_FOREST = "tissue-shading", "random-forest"


@dataclass(frozen=True)
class CrossvalOptions(Options):
    """How `cross_validate` deals patients into folds. Each field's text below says what it sets.

    What is None comes from the settings file or the run being resumed. A wrong value raises `CBCTError`.

    Example:
        >>> CrossvalOptions(split="leave-one-out")
    """

    split: str | None = option(
        None, "How patients are held out. (default: k-fold)", choices=("k-fold", "leave-one-out")
    )
    folds: int | None = option(None, f"Number of folds. (default: {DEFAULT_FOLDS})", limits=(2, 10_000))
    fold: int | None = option(None, "Run only this fold, counted from 1, as one job of an array.", limits=(1, 10_000))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds and self.split == "leave-one-out":
            raise CBCTError("folds is only for k-fold: leave-one-out has a fold for each patient.")
