"""Which cases are of one patient, and which patients are held out."""

import random
from collections.abc import Sequence

from cbct_correction.errors import CBCTError


def patient_numbers(cases: Sequence[tuple[str, str]]) -> list[int]:
    """From 1, for each case's key and CT. Cases that share either are one patient, so a forgotten key leaks nothing."""
    owner = {key: key for key, _ in cases}
    first_with: dict[str, str] = {}

    def root(key: str) -> str:
        while owner[key] != key:
            key = owner[key]
        return key

    for key, ct in cases:
        owner[root(key)] = root(first_with.setdefault(ct, key))
    numbers: dict[str, int] = {}
    return [numbers.setdefault(root(key), len(numbers) + 1) for key, _ in cases]


def validation_patients(patients: Sequence[str], share: float, seed: int) -> set[str]:
    """At least one patient, and never all. Depends on their order, and not on their keys."""
    distinct = list(dict.fromkeys(patients))
    if len(distinct) < 2:
        raise CBCTError(f"Training needs usable pairs of two patients, as one is held out; there are {len(distinct)}.")
    draw = random.Random(seed).random  # the one method whose sequence Python promises to keep
    count = min(max(round(share * len(distinct)), 1), len(distinct) - 1)
    return set(sorted(distinct, key=lambda _: draw())[:count])
