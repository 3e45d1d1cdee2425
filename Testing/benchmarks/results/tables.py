"""The tables of the results page. Each is made from {method: [figures of each scan]}."""

import re

import numpy as np

_COLUMNS = {"mae": ("MAE", 0), "me": ("ME", 0), "psnr": ("PSNR", 1), "ssim": ("SSIM", 3)}
_REAL_COLUMNS = {"mae": 0, "shading": 0, "bias": 0, "detail": 2, "anatomy": 2}


def simulated_table(title, scores, scanners=()):
    """With the MAE for each scanner too, given each scan's."""
    groups = {f"MAE, `{name}`": np.array(scanners) == name for name in scanners}
    rows = [[title, *(label for label, _ in _COLUMNS.values()), *groups]]
    for method, scans in scores.items():
        values = {name: np.array([figures[name] for figures in scans]) for name in _COLUMNS}
        means = (f"{values[name].mean():z.{digits}f}" for name, (_, digits) in _COLUMNS.items())
        rows.append([method, *means, *(f"{values['mae'][group].mean():.0f}" for group in groups.values())])
    return rows


def real_table(scores):
    return [["Real", *_REAL_COLUMNS]] + [
        [method, *(f"{figures[name]:z.{digits}f}" for name, digits in _REAL_COLUMNS.items())]
        for method, (figures,) in scores.items()
    ]


def with_table(page, rows):
    """The page with `rows` in place of the table whose first cell is the same."""
    header, *lines = (f"| {' | '.join(cells)} |\n" for cells in rows)
    table = "".join([header, "|---|" + "--:|" * (len(rows[0]) - 1) + "\n", *lines])
    before, after = re.split(rf"(?m)^\| {rows[0][0]} \|.*\n(?:\|.*\n)*", page)
    return before + table + after
