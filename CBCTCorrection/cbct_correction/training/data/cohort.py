"""The pairs of a folder: which can be used, which are of one patient, and which patients are held out."""

import hashlib
import json
import random
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from cbct_correction.datasets.cases import Case, find_cases
from cbct_correction.errors import CBCTError, cause_of, ends_the_run
from cbct_correction.registration.alignment import Alignment
from cbct_correction.training.feedback import Feedback


@dataclass(frozen=True)
class CohortPair:
    """A run's files know a pair by its content. Its case, name and key could identify a patient, and are not stored."""

    case: Case = field(default=Case(Path()), compare=False)
    name: str = field(default="", compare=False)
    key: str = field(default="", compare=False)
    digest: str = ""
    """Of its files. The next two are of the voxels, in whatever format they are stored."""
    ct_digest: str = ""
    cbct_digest: str = ""
    voxels: int = 0
    width_mm: float = 0.0
    width_is_cut: bool = False
    """Whether the body reaches the side of its CT, and so is wider than `width_mm`."""
    loose_mm: float = 0.0
    """By how much its alignment is loose, if it is."""
    patient: int = 0
    fold: int = 0

    def stored(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.compare}


def find_pairs(folder: Path, feedback: Feedback) -> tuple[list[CohortPair], int]:
    """The complete pairs in the order of their names, and the number of cases, complete or not."""
    listed = [CohortPair(case, case.folder.relative_to(folder).as_posix()) for case in find_cases(folder)]

    def identified(pair: CohortPair) -> CohortPair:
        return replace(pair, key=pair.case.patient(), digest=pair.case.digest())

    return _usable(listed, identified, "Finding the pairs", feedback), len(listed)


def check_pairs(
    pairs: Sequence[CohortPair], examine: Callable[[CohortPair], CohortPair], feedback: Feedback
) -> list[CohortPair]:
    """Those that `examine` accepts, with their patients numbered from 1. The others and the loose ones are named."""

    def examined(pair: CohortPair) -> CohortPair:
        if (checked := examine(pair)).loose_mm and not pair.loose_mm:
            feedback.warn(f"{pair.name!r}: {Alignment(offset_mm=checked.loose_mm).note}")
        return checked

    pairs = _usable(pairs, examined, "Checking the pairs", feedback)
    owner = {pair.key: pair.key for pair in pairs}
    first_with: dict[str, str] = {}

    def root(key: str) -> str:
        while owner[key] != key:
            key = owner[key]
        return key

    for pair in pairs:  # Pairs that share a key or a CT are one patient, so a forgotten key leaks nothing.
        owner[root(pair.key)] = root(first_with.setdefault(pair.ct_digest, pair.key))
    return numbered(pairs, [root(pair.key) for pair in pairs])


def numbered(pairs: Sequence[CohortPair], patients: Iterable[str]) -> list[CohortPair]:
    numbers: dict[str, int] = {}
    found = (numbers.setdefault(patient, len(numbers) + 1) for patient in patients)
    return [replace(pair, patient=number) for pair, number in zip(pairs, found, strict=True)]


def by_content(pairs: Iterable[CohortPair]) -> list[CohortPair]:
    """In an order that no renaming changes."""
    return sorted(pairs, key=lambda pair: pair.digest)


def pairs_fingerprint(pairs: Sequence[CohortPair]) -> str:
    """Of the files, their order and which of them share a key."""
    numbers: dict[str, int] = {}
    content = [(pair.digest, numbers.setdefault(pair.key, len(numbers))) for pair in pairs]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def shuffled_patients(pairs: Iterable[CohortPair], seed: int) -> list[int]:
    draw = random.Random(seed).random  # the one method whose sequence Python promises to keep
    return sorted(dict.fromkeys(pair.patient for pair in pairs), key=lambda _: draw())


def validation_patients(pairs: Iterable[CohortPair], share: float, seed: int, learnt: Collection[int] = ()) -> set[int]:
    """At least one patient, never all, and none that the starting model has `learnt` from."""
    if len(patients := shuffled_patients(pairs, seed)) < 2:
        raise CBCTError(f"Training needs usable pairs of two patients, as one is held out; there are {len(patients)}.")
    if not (unseen := [patient for patient in patients if patient not in learnt]):
        raise CBCTError("The starting model was trained on all these patients. Add a new one to validate on.")
    return set(unseen[: min(max(round(share * len(patients)), 1), len(patients) - 1)])


def alignment_notes(pairs: Sequence[CohortPair], role: str) -> list[str]:
    """The sentence that belongs with a model or a score if some of its pairs are loosely aligned."""
    loose = [pair.loose_mm for pair in pairs if pair.loose_mm]
    note = f"The alignment of {len(loose)} of the {len(pairs)} {role} pairs is loose"
    return [f"{note}, by up to {max(loose):.0f} mm. Their errors include that mismatch."] if loose else []


def _usable(
    pairs: Sequence[CohortPair], examine: Callable[[CohortPair], CohortPair], step: str, feedback: Feedback
) -> list[CohortPair]:
    usable = []
    for done, pair in enumerate(pairs):
        feedback.progress(done / len(pairs), step)
        try:
            usable.append(examine(pair))
        except (CBCTError, OSError) as error:
            if ends_the_run(error):
                raise
            feedback.warn(f"Left out {pair.name!r}. {cause_of(error)}")
    return usable
