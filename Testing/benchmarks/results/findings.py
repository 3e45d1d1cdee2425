"""The page's tables, and its sentences about them. Each takes {method: [figures of each scan]}."""

import numpy as np

from benchmarks.results.methods import RANDOM_FOREST, TISSUE, UNCORRECTED

_COLUMNS = {"mae": ("MAE", 0), "me": ("ME", 0), "psnr": ("PSNR", 1), "ssim": ("SSIM", 3)}
_REAL_COLUMNS = {"mae": 0, "shading": 0, "bias": 0, "detail": 2, "anatomy": 2}
_GAN = "`res-cycle-gan`"


def simulated_table(scores, scanners=()):
    """With the MAE for each scanner too, given each scan's."""
    groups = {f"`{name}`": np.array(scanners) == name for name in scanners}
    rows = [
        [
            method,
            *(f"{_values(scans, name).mean():z.{digits}f}" for name, (_, digits) in _COLUMNS.items()),
            *(f"{_values(scans)[group].mean():.0f}" for group in groups.values()),
        ]
        for method, scans in scores.items()
    ]
    return _table(["Simulated", *(title for title, _ in _COLUMNS.values()), *(f"MAE, {g}" for g in groups)], rows)


def real_table(scores):
    rows = [
        [method, *(f"{figures[name]:z.{digits}f}" for name, digits in _REAL_COLUMNS.items())]
        for method, (figures,) in scores.items()
    ]
    return _table(["Real", *_REAL_COLUMNS], rows)


def simulated_findings(scores):
    before = _values(scores[UNCORRECTED.name])
    worse = {method: int((_values(scans) > before).sum()) for method, scans in scores.items()}
    harm = ", ".join(f"{method} ({count} of {len(before)})" for method, count in worse.items() if count)
    return _bullets(
        f"Lowest mean MAE: {_best(scores)}.",
        f"Some scans were made worse by {harm}." if harm else "Every method improved every scan.",
        _GAN in scores and _claim("Harms found the GAN's PSNR above the forest's", scores, _GAN, RANDOM_FOREST, "psnr"),
        _claim("Harms found the forest better than conventional correction", scores, RANDOM_FOREST, TISSUE),
    )


def real_findings(scores):
    corrections = {method: scans for method, scans in scores.items() if method != UNCORRECTED.name}
    return _bullets(
        f"Lowest mae: {_best(scores)}. Least shading left: {_best(scores, 'shading')}.",
        f"Furthest from the scan's own anatomy: {_best(corrections, 'anatomy')}.",
    )


def transfer_findings(scores):
    tuned = {method: scans for method, scans in scores.items() if method.startswith("FT")}
    means = [_values(scans).mean() for scans in tuned.values()]
    best = _best(tuned)
    return _bullets(
        _claim("Rossi found even the worst fine-tuned model better than Synth", scores, _worst(tuned), "Synth"),
        f"Rossi found two retrained blocks best. This run {_verdict(best == 'FT2')}: {best} has the lowest MAE, "
        f"and the three lie within {np.ptp(means):.1f} HU.",
        _claim("Rossi found FT2 better than noFT", scores, "FT2", "noFT"),
    )


def _claim(claim, scores, winner, loser, metric="mae"):
    gain = (_values(scores[winner], metric) - _values(scores[loser], metric)) * (-1 if metric == "mae" else 1)
    ahead, behind = (winner, loser) if gain.mean() > 0 else (loser, winner)
    wins = int((gain * gain.mean() > 0).sum())
    margin = f"{abs(gain.mean()):.1f} {'HU' if metric == 'mae' else 'dB'}"
    return (
        f"{claim}. This run {_verdict(gain.mean() > 0)}: {ahead} leads {behind} by {margin} on average, "
        f"and on {wins} of {len(gain)} scans."
    )


def _verdict(agrees):
    return "agrees" if agrees else "**disagrees**"


def _best(scores, metric="mae"):
    """All that share the lowest mean."""
    means = {method: _values(scans, metric).mean() for method, scans in scores.items()}
    return " and ".join(method for method, mean in means.items() if mean == min(means.values()))


def _worst(scores):
    return max(scores, key=lambda method: _values(scores[method]).mean())


def _values(scans, metric="mae"):
    return np.array([figures[metric] for figures in scans])


def _bullets(*sentences):
    return "\n".join(f"- {sentence}" for sentence in sentences if sentence)


def _table(header, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(header) - 1), *lines[1:]])
