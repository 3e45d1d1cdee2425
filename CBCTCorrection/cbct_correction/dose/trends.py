"""The course's trends against the action levels, and the sentence that sums them up. Standard library only."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from cbct_correction.dose.results import Course, Crossing, FailedScan, FractionResult, PlanResult, Trend
from cbct_correction.options.dose import ActionLevels

_MOST_NAMES = 3
_LEAST_TARGET_SHARE = 0.1
"""A target that gets less of the dose than this belongs to another plan, and its changes in percent mean nothing."""


def judge(plan: PlanResult, fractions: list[FractionResult], failed: list[FailedScan], levels: ActionLevels) -> Course:
    """The course that these results make. It needs no calculation, so the levels can change at will."""
    trends = [trend for trend in _trends(fractions, plan["target_gy"] or 0, levels) if trend["series"]]
    crossings = [
        Crossing(fraction=index, date=fraction["date"], trend=trend["name"], series=name, value=value, level=level)
        for index, fraction in enumerate(fractions)
        for trend in trends
        for name, values in trend["series"].items()
        if (value := values[index]) is not None and (level := _crossed(trend, value)) is not None
    ]
    summary = _sentence(plan, fractions, failed, trends, crossings)
    return Course(summary=summary, fractions=fractions, failed=failed, plan=plan, trends=trends, crossings=crossings)


def _trends(fractions: Sequence[FractionResult], target_gy: float, levels: ActionLevels) -> list[Trend]:
    def trend(
        name: str,
        unit: str,
        low: float | None,
        high: float | None,
        values: Callable[[FractionResult], dict[str, float | None]],
    ) -> Trend:
        days = list(map(values, fractions))
        names = dict.fromkeys(name for day in days for name, value in day.items() if value is not None)
        return Trend(name=name, unit=unit, low=low, high=high, series={n: [day.get(n) for day in days] for n in names})

    def change(kind: str, key: Literal["mean", "d95", "d2"]) -> Callable[[FractionResult], dict[str, float | None]]:
        return lambda fraction: {
            name: round(100 * (today[key] - planned[key]) / whole, 2)
            for name, one in fraction["structures"].items()
            if one["kind"] == kind and (planned := one["planned"]) and (today := one["today"])
            if (whole := planned[key] if kind == "target" else target_gy) > _LEAST_TARGET_SHARE * target_gy
        }

    mean, volume, depth = levels.target_mean_percent, levels.body_volume_percent, levels.depth_mm
    return [
        trend("Target mean dose", "%", -mean, mean, change("target", "mean")),
        trend("Target D95", "%", -levels.target_d95_percent, None, change("target", "d95")),
        trend("Target D2", "%", None, levels.target_d2_percent, change("target", "d2")),
        trend("Organ mean dose", "% of target", None, levels.organ_mean_percent, change("organ", "mean")),
        trend("Organ D2", "% of target", None, levels.organ_d2_percent, change("organ", "d2")),
        trend("Gamma pass rate", "%", levels.min_gamma_percent, None, lambda day: {"": day["gamma"]}),
        trend("Body volume", "%", -volume, volume, lambda day: {"": day["body_change_percent"]}),
        trend("Beam depth", "mm", -depth, depth, lambda day: {n: mm["change"] for n, mm in day["depths_mm"].items()}),
    ]


def _crossed(trend: Trend, value: float) -> float | None:
    if trend["low"] is not None and value < trend["low"]:
        return trend["low"]
    return trend["high"] if trend["high"] is not None and value > trend["high"] else None


def _sentence(
    plan: PlanResult,
    fractions: Sequence[FractionResult],
    failed: Sequence[FailedScan],
    trends: Sequence[Trend],
    crossings: Sequence[Crossing],
) -> str:
    gaps = ["no dose was calculated"] * bool(plan["refused"])
    gaps += [f"{_scans(len(failed))} could not be evaluated"] * bool(failed)
    ending = f", but {_listed(gaps)}." if gaps else "."
    if not crossings:
        return f"No action level was crossed on {_scans(len(fractions))}{ending}"
    parts = []
    for trend in trends:
        if own := [crossing for crossing in crossings if crossing["trend"] == trend["name"]]:
            names = list(dict.fromkeys(crossing["series"] for crossing in own if crossing["series"]))
            names[_MOST_NAMES:] = [f"{len(names) - _MOST_NAMES} more"] * (len(names) > _MOST_NAMES)
            what = trend["name"][0].lower() + trend["name"][1:] + f" ({_listed(names)})" * bool(names)
            days = {crossing["fraction"] for crossing in own}
            first = own[0]["date"] or f"scan {min(days) + 1}"
            when = "on" if len(days) == 1 else f"{len(days)} times, first on"
            parts.append(f"{what} {when} {first}")
    count = len({crossing["fraction"] for crossing in crossings})
    scans = f"{count} of {_scans(len(fractions))}" if len(fractions) > 1 else "the one scan"
    return f"Action levels were crossed on {scans}: {'; '.join(parts)}{ending}"


def _scans(count: int) -> str:
    return f"{count} scan{'s' * (count != 1)}"


def _listed(items: Iterable[str]) -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} and {last}" if first else last
