"""A measurement as people read it: rounded, with the verdicts first. It is plain data, which JSON can store."""

from typing import TypedDict

from cbct_correction.evaluation.rows import Row, Verdict
from cbct_correction.evaluation.table import Measurement
from cbct_correction.evaluation.values import NotMeasurable

_HEADLINE = ("mae", "snu", "cnr", "linearity", "borrowed_percent", "uncertain_percent")


class Cell(TypedDict):
    text: str
    verdict: Verdict | None
    why: str
    """Why there is no value."""


class Line(TypedDict):
    label: str
    cells: list[Cell]
    tolerance: str


class ImageVerdict(TypedDict):
    name: str
    verdict: Verdict
    checks: str
    reasons: list[str]


class Calibration(TypedDict):
    """The ROIs that have expected values, and the line through them in each column."""

    names: list[str]
    expected_hu: list[float]
    measured_hu: list[list[float | None]]
    """[column][ROI]"""
    slope: list[float | None]
    intercept_hu: list[float | None]


class Summary(TypedDict):
    columns: list[str]
    """The images, and then the reference if there is one. A line has a cell for each."""
    verdicts: list[ImageVerdict]
    headline: list[Line]
    rois: list[Line]
    """One line for each ROI."""
    sections: dict[str, list[Line]]
    """The whole table."""
    calibration: Calibration | None
    notes: list[str]
    """Those that are not among the reasons."""


def summarise(table: Measurement) -> Summary:
    sections, rows = table.sections(), {row.key: row for row in table.rows}
    caveats = {caveat.text for caveat in table.caveats}
    headline = [row for key in _HEADLINE for shown in sections.values() for row in shown if row.key[0] == key]
    return Summary(
        columns=table.columns,
        verdicts=[_verdict(table, image) for image in range(len(table.names))],
        headline=[_line(table, row) for row in headline],
        rois=[_roi_line(table, roi.name, rows) for roi in table.rois],
        sections={title: [_line(table, row) for row in shown] for title, shown in sections.items()},
        calibration=_calibration(table, rows) if ("linearity", "slope") in rows else None,
        notes=[note for note in dict.fromkeys(table.notes) if note not in caveats],
    )


def as_text(table: Measurement) -> str:
    """For a terminal: the whole table, and then the verdicts. Footnotes say why a figure is not measurable."""
    summary, lines = summarise(table), [["", *table.columns, "Tolerance"]]
    marks: dict[str, str] = {}

    def text(cell: Cell) -> str:
        shown = marks.setdefault(cell["why"], f"[{len(marks) + 1}]") if cell["why"] else cell["text"]
        return f"{shown} ({cell['verdict']})" if cell["verdict"] else shown

    for title, section in summary["sections"].items():
        lines += [[title], *([f"  {one['label']}", *map(text, one["cells"]), one["tolerance"]] for one in section)]
    widths = [max(len(line[n]) for line in lines if n < len(line)) for n in range(len(lines[0]))]
    texts = ["  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in lines]
    texts += [f"{mark} not measurable: {why}" for why, mark in marks.items()] + [str(table.depths or "")]
    for one in summary["verdicts"]:
        texts += [
            f"Verdict of {one['name']}: {one['verdict']} ({one['checks']})",
            *(f"  {why}" for why in one["reasons"]),
        ]
    return "\n".join(texts if summary["sections"] else texts[2:])


def _verdict(table: Measurement, image: int) -> ImageVerdict:
    judged = [one for row in table.rows if (one := table.verdict_of(row, image)) not in (None, Verdict.CIRCULAR)]
    checks = f"{judged.count(Verdict.PASS)} of {len(judged)} checks met" if judged else "no checks"
    return ImageVerdict(
        name=table.names[image], verdict=table.verdict(image), checks=checks, reasons=table.reasons(image)
    )


def _line(table: Measurement, row: Row) -> Line:
    cells = []
    for column in range(len(table.columns)):
        why = value.reason if isinstance(value := row.value(column), NotMeasurable) else ""
        cells.append(Cell(text=row.text(column), verdict=table.verdict_of(row, column), why=why))
    return Line(label=row.label, cells=cells, tolerance=str(row.limit or ""))


def _roi_line(table: Measurement, name: str, rows: dict[tuple[str, ...], Row]) -> Line:
    """The mean and SD, with the worse verdict of the mean and of its difference from the reference."""
    mean, sd, error = rows["rois", name, "mean"], rows["rois", name, "sd"], rows.get(("rois", name, "difference"))
    line = _line(table, mean)
    for column, cell in enumerate(line["cells"]):
        cell["text"] += f" \N{PLUS-MINUS SIGN} {sd.text(column)}" * isinstance(sd.value(column), float)
        found = (cell["verdict"], error and table.verdict_of(error, column))
        cell["verdict"] = next((verdict for verdict in Verdict if verdict in found), None)
    limits = (line["tolerance"], f"reference \N{PLUS-MINUS SIGN} {error.limit.high:g}" if error and error.limit else "")
    return Line(label=name, cells=line["cells"], tolerance=", and ".join(filter(None, limits)))


def _calibration(table: Measurement, rows: dict[tuple[str, ...], Row]) -> Calibration:
    def numbers(*key: str) -> list[float | None]:
        return [value if isinstance(value, float) else None for value in rows[key].values]

    expected = {roi.name: roi.expected_hu for roi in table.rois if roi.expected_hu is not None}
    return Calibration(
        names=list(expected),
        expected_hu=list(expected.values()),
        measured_hu=list(map(list, zip(*(numbers("rois", name, "mean") for name in expected), strict=True))),
        slope=numbers("linearity", "slope"),
        intercept_hu=numbers("linearity", "intercept_hu"),
    )
