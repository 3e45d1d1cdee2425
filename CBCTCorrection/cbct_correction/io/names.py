"""Names from users' files, made fit to look results up by."""

from collections import Counter
from collections.abc import Iterable


def distinct(names: Iterable[str]) -> list[str]:
    """Numbers the repeats: Fat, Fat (2), Fat (3)."""
    result: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for name in names:
        candidate = name
        while candidate in result:
            seen[name] += 1
            candidate = f"{name} ({seen[name] + 1})"
        result[candidate] = None
    return list(result)
