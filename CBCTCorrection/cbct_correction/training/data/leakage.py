"""Which patients a model has already seen, so that it is never tested on its own training data."""

from collections.abc import Iterator, Sequence
from itertools import product

from cbct_correction.models.card import ModelCard
from cbct_correction.training.data.cohort import CohortPair, pairs_fingerprint, validation_patients

_ROLES = ("training", "validation")
_MOST_REORDERED = 100


def scans_seen(sides: Sequence[Sequence[CohortPair]], start: ModelCard | None) -> dict[str, list[str]]:
    """For a model's card: the checksums of its training and its validation scans, and of the starting model's."""
    earlier = start.training.get("scans", {}) if start else {}
    own = ({digest for pair in side for digest in (pair.ct_digest, pair.cbct_digest) if digest} for side in sides)
    return {role: sorted(digests.union(earlier.get(role, ()))) for role, digests in zip(_ROLES, own, strict=True)}


def patients_seen(card: ModelCard, found: Sequence[CohortPair], usable: Sequence[CohortPair]) -> list[set[int]]:
    """The patients of `usable` that the model was trained on, and those that it was validated on.

    A card of release 0.2.0 has no checksums. It has a fingerprint of all the pairs `found`, and its split's seed.
    """
    if "pairs" in card.training and "scans" not in card.training:
        by_name = {pair.name: pair for pair in usable}
        for order in _orders_before_renaming(list(found)):
            if pairs_fingerprint(order) == card.training["pairs"]:
                pairs = [by_name[pair.name] for pair in order if pair.name in by_name]
                held_out = validation_patients(pairs, card.training["validation_share"], card.training["seed"])
                return [{pair.patient for pair in pairs} - held_out, held_out]
    scans = (set(card.training.get("scans", {}).get(role, ())) for role in _ROLES)
    return [{pair.patient for pair in usable if seen & {pair.ct_digest, pair.cbct_digest}} for seen in scans]


def _orders_before_renaming(pairs: list[CohortPair]) -> Iterator[list[CohortPair]]:
    """The order of their names, and each that differs from it by one renamed case."""
    yield pairs
    for now, before in product(range(len(pairs) if len(pairs) <= _MOST_REORDERED else 0), repeat=2):
        others = pairs[:now] + pairs[now + 1 :]
        yield [*others[:before], pairs[now], *others[before:]]
