"""What is fixed when a study starts, and where its files are."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.training.crossval.cohort import Member
from cbct_correction.training.crossval.methods import Method
from cbct_correction.training.run.folder import check_same, is_taken

FORMAT_VERSION = 1
DESIGN, SCORES, REPORT = "design.json", "scores.json", "report.html"


@dataclass(frozen=True)
class Design:
    seed: int
    mismatch: str
    methods: list[Method]
    members: list[Member]

    @property
    def folds(self) -> range:
        return range(1, max(member.fold for member in self.members) + 1)

    def held_out(self, fold: int) -> list[int]:
        """Places in `members`."""
        return [place for place, member in enumerate(self.members) if member.fold == fold]

    def learning(self, fold: int) -> list[int]:
        return [place for place, member in enumerate(self.members) if member.fold != fold]

    def training_folder(self, run: Path, fold: int, method: Method) -> Path:
        """Numbered, as a name may have no letter that every file system takes."""
        words = re.findall("[a-z0-9]+", method.name.lower())
        return fold_folder(run, fold) / "-".join([str(self.methods.index(method) + 1), *words])[:40]

    def check_members(self, members: list[Member], run: Path) -> None:
        check_same(run, {"pairs": [replace(member, fold=0) for member in self.members]}, {"pairs": members})

    def check_settings(self, asked: "Design", run: Path) -> None:
        check_same(run, *({"methods": [method.name for method in one.methods]} for one in (self, asked)))
        check_same(run, self._settings(), asked._settings())

    def _settings(self) -> dict[str, Any]:
        values: dict[str, Any] = {"seed": self.seed, "mismatch": self.mismatch}
        for method in self.methods:
            own = {"kind": method.kind, "model": method.model, **method.settings}
            values |= {f"{name} of {method.name!r}": value for name, value in own.items()}
        return values


def fold_folder(run: Path, fold: int) -> Path:
    return run / f"fold-{fold}"


def model_copy(run: Path, sha256: str) -> Path:
    return run / ".models" / f"{sha256[:32]}.safetensors"


def read_design(run: Path) -> Design | None:
    """None for a new or empty folder."""
    taken = is_taken(run)  # Asked first: another job may write the design at any moment.
    if not (run / DESIGN).is_file():
        if taken:
            raise CBCTError(f"{run} exists and is not a cross-validation. Choose a new or empty folder.")
        return None
    content = read_json(run / DESIGN)
    try:
        methods, members = [Method(**one) for one in content["methods"]], [Member(**one) for one in content["members"]]
        return Design(content["seed"], content["mismatch"], methods, members)
    except (KeyError, TypeError) as error:
        raise CBCTError(f"{run / DESIGN} is damaged: {error}.") from error


def write_design(run: Path, design: Design, models: Mapping[str, Path]) -> None:
    """The models are copied, so that every fold uses the same ones whatever becomes of their files."""
    for sha256, path in models.items():
        with replacing(model_copy(run, sha256)) as draft:
            draft.write_bytes(path.read_bytes())
    write_json(run / DESIGN, asdict(design))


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
