"""The usable cases of a study, their patients and their folds."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cbct_correction.errors import CBCTError, cause_of
from cbct_correction.image.scan import Scan
from cbct_correction.image.width import body_width
from cbct_correction.io.reading import read_volume
from cbct_correction.options.crossval import DEFAULT_FOLDS, CrossvalOptions
from cbct_correction.progress import Progress
from cbct_correction.training.data.pair import read_pair
from cbct_correction.training.data.patients import patient_numbers
from cbct_correction.training.data.store import Entry


@dataclass(frozen=True)
class Member:
    """A case as the run's files know it: by content and by number, never by name."""

    digest: str
    ct_digest: str
    width_mm: float
    voxels: int
    patient: int = 0
    fold: int = 0
    width_is_cut: bool = False
    """Whether the body reaches the side of its CT, and so is wider than `width_mm`."""


def survey(
    pairs: Path,
    entries: Sequence[Entry],
    known: Sequence[Member],
    keep_mismatch: bool,
    warn: Callable[[str], None],
    progress: Progress,
) -> tuple[list[Entry], list[Member]]:
    """Checks the cases that are not `known`. The order is that of their content, so renaming changes no fold."""
    checked, usable = {member.digest: member for member in known}, []
    for done, entry in enumerate(entries):
        progress(done / len(entries), "Checking the pairs")
        try:
            if entry.digest not in checked:
                checked[entry.digest] = _examined(entry, keep_mismatch)
            usable.append(entry)
        except (CBCTError, OSError) as error:
            warn(f"Left out {case_name(entry, pairs)!r}. {cause_of(error)}")
    usable.sort(key=lambda entry: entry.digest)
    members = [checked[entry.digest] for entry in usable]
    patients = patient_numbers([(entry.patient, checked[entry.digest].ct_digest) for entry in usable])
    return (
        [replace(entry, patient=str(patient)) for entry, patient in zip(usable, patients, strict=True)],
        [replace(member, patient=patient, fold=0) for member, patient in zip(members, patients, strict=True)],
    )


def case_name(entry: Entry, pairs: Path) -> str:
    return entry.case.folder.relative_to(pairs).as_posix()


def deal(members: Sequence[Member], folding: CrossvalOptions, seed: int, spare: int) -> list[Member]:
    """Gives each patient a fold. Every fold must leave `spare` patients to learn from."""
    count = len({member.patient for member in members})
    if count < max(spare + 1, 2):
        raise CBCTError(f"This study needs usable pairs of {max(spare + 1, 2)} patients; there are {count}.")
    folds = count if folding.split == "leave-one-out" else folding.folds or min(DEFAULT_FOLDS, count)
    if folds > count:
        raise CBCTError(f"{folds} folds need as many patients; there are {count}.")
    if count + count // -folds < spare:
        raise CBCTError(f"With {folds} folds of {count} patients, too few are left to train on. Choose more folds.")
    draw = random.Random(seed).random  # the one method whose sequence Python promises to keep
    order = sorted(range(1, count + 1), key=lambda _: draw())
    fold_of = {patient: place % folds + 1 for place, patient in enumerate(order)}
    return [replace(member, fold=fold_of[member.patient]) for member in members]


def _examined(entry: Entry, keep_mismatch: bool) -> Member:
    pair, ct = read_pair(entry.case, keep_mismatch), entry.case.files()["ct"]
    width_mm, cut = entry.case.width() or body_width(Scan.of(read_volume(ct).image), pair.scored, pair.grid)
    return Member(entry.digest, pair.ct_checksum, width_mm, pair.cbct.size, width_is_cut=cut)
