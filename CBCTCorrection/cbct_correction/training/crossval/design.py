"""What is fixed when a study starts, and where its files are."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.models.catalog import bundled_models
from cbct_correction.options.crossval import DEFAULT_FOLDS, RANDOM_FOREST, CrossvalOptions
from cbct_correction.training.crossval.methods import TRAINED, StudyMethod
from cbct_correction.training.data.cohort import CohortPair, shuffled_patients
from cbct_correction.training.run.files import FORMAT_VERSION
from cbct_correction.training.run.folder import check_same, is_taken

DESIGN, SCORES, REPORT = "design.json", "scores.json", "report.html"


@dataclass(frozen=True)
class StudyDesign:
    seed: int
    mismatch: str
    methods: list[StudyMethod]
    members: list[CohortPair]

    @property
    def folds(self) -> range:
        return range(1, max(pair.fold for pair in self.members) + 1)

    def dealt(self, pairs: list[CohortPair], folding: CrossvalOptions) -> "StudyDesign":
        """With each patient in a fold. Every fold must leave the methods enough patients to learn from."""
        patients = shuffled_patients(pairs, self.seed)
        count, spare = len(patients), max({TRAINED: 2, RANDOM_FOREST: 1}.get(one.kind, 0) for one in self.methods)
        if count < max(spare + 1, 2):
            raise CBCTError(f"This study needs usable pairs of {max(spare + 1, 2)} patients; there are {count}.")
        folds = count if folding.split == "leave-one-out" else folding.folds or min(DEFAULT_FOLDS, count)
        if folds > count:
            raise CBCTError(f"{folds} folds need as many patients; there are {count}.")
        if count + count // -folds < spare:
            raise CBCTError(f"With {folds} folds of {count} patients, too few are left to train on. Choose more folds.")
        return replace(self, members=[replace(pair, fold=patients.index(pair.patient) % folds + 1) for pair in pairs])

    def check_settings(self, asked: "StudyDesign", run: Path) -> None:
        check_same(run, *({"methods": [method.name for method in one.methods]} for one in (self, asked)))
        check_same(run, self._settings(), asked._settings())

    def write(self, run: Path) -> None:
        write_json(run / DESIGN, asdict(replace(self, members=[])) | {"members": [p.stored() for p in self.members]})

    def training_folder(self, run: Path, fold: int, method: StudyMethod) -> Path:
        """Numbered, as a name may have no letter that every file system takes."""
        words = re.findall("[a-z0-9]+", method.name.lower())
        return fold_folder(run, fold) / "-".join([str(self.methods.index(method) + 1), *words])[:40]

    def _settings(self) -> dict[str, Any]:
        values: dict[str, Any] = {"seed": self.seed, "mismatch": self.mismatch}
        for method in self.methods:
            # A bundled model is known by its name: an upgrade can change its weights, but not the study's copy.
            model = method.model_name if method.model_name in bundled_models() else method.model
            own = {"kind": method.kind, "model": model, **method.settings}
            values |= {f"{name} of {method.name!r}": value for name, value in own.items()}
        return values


def fold_folder(run: Path, fold: int) -> Path:
    return run / f"fold-{fold}"


def read_design(run: Path) -> StudyDesign | None:
    """None for a new or empty folder."""
    taken = is_taken(run)  # Asked first: another job may write the design at any moment.
    if not (run / DESIGN).is_file():
        if taken:
            raise CBCTError(f"{run} exists and is not a cross-validation. Choose a new or empty folder.")
        return None
    content = read_json(run / DESIGN)
    try:
        methods = [StudyMethod(**method) for method in content["methods"]]
        members = [CohortPair(**pair) for pair in content["members"]]
        return StudyDesign(content["seed"], content["mismatch"], methods, members)
    except (KeyError, TypeError) as error:
        raise CBCTError(f"{run / DESIGN} is damaged: {error}.") from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = dict(json.loads(path.read_bytes()))
        if content.pop("format_version") > FORMAT_VERSION:
            raise CBCTError(f"{path} has a format that needs a newer CBCTCorrection.")
        return content
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise CBCTError(f"Cannot read '{path}': {error}.") from error


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1), "utf-8")
