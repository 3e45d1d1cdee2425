"""Drawing takes longer than a tiny training run, so most tests of training do without it."""

from cbct_correction.evaluation.report import comparison_picture
from cbct_correction.training.crossval import figures


def draw_nothing(monkeypatch):
    monkeypatch.setattr(comparison_picture, "save_comparison", lambda *_: None)
    for name in ("box_plots", "against_width", "convergence"):
        monkeypatch.setattr(figures, name, lambda *_: "")
