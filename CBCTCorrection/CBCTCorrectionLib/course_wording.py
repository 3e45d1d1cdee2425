"""The sentences and the table in which the Dose panel gives a course's results. No Qt."""

from cbct_correction.dose.results import Course, DoseStatistics
from cbct_correction.evaluation.rows import Verdict
from cbct_correction.evaluation.summary import Cell, Line
from CBCTCorrectionLib.wording import Tone

_STATISTICS = {"mean": "mean dose", "d95": "D95", "d2": "D2"}


def describeCourse(course: Course) -> tuple[str, Tone]:
    """Green only if every scan was evaluated in full and crossed no level."""
    failed = [f"Left out {scan['date'] or 'a scan'}: {scan['error']}" for scan in course["failed"]]
    gaps = [*filter(None, [course["plan"]["refused"]]), *failed]
    tone = Tone.ERROR if course["crossings"] else Tone.WARNING if gaps or not course["fractions"] else Tone.SUCCESS
    return "\n".join([course["summary"], *gaps]), tone


def describeFraction(course: Course, index: int) -> str:
    """How the scan was placed, how much of it is borrowed, and what limits its figures."""
    fraction = course["fractions"][index]
    sentences = [f"Placed by {fraction['placed_by']}."]
    if (borrowed := fraction["borrowed_percent"]) is not None:
        sentences.append(f"{borrowed:.0f}% of the irradiated tissue is borrowed from the planning CT.")
    structures = fraction["structures"].items()
    cautions = [f"{name}: {'; '.join(one['cautions'])}." for name, one in structures if one["cautions"]]
    return "\n".join([" ".join(sentences), *fraction["notes"], *cautions])


def structureLines(course: Course, index: int) -> list[Line]:
    """For each structure: its mean dose, D95 and D2 in Gy, as planned and today."""
    crossed, lines = _crossed(course, index), []
    for name, one in course["fractions"][index]["structures"].items():
        cells = []
        for key, title in _STATISTICS.items():
            text = f"{_gray(one['planned'], key)} \N{RIGHTWARDS ARROW} {_gray(one['today'], key)}"
            cells.append(_cell(text, (f"{one['kind'].capitalize()} {title}", name) in crossed))
        lines.append(Line(label=name, cells=cells, tolerance=""))
    return lines


def checkLines(course: Course, index: int) -> list[Line]:
    """The gamma pass rate, and the changes of the body's volume and of each beam's depth."""
    fraction, crossed = course["fractions"][index], _crossed(course, index)
    gamma = "not measured" if fraction["gamma"] is None else f"{fraction['gamma']:.1f}%"
    figures = [
        ("Gamma pass rate", gamma, ("Gamma pass rate", "")),
        ("Body volume", f"{fraction['body_change_percent']:+z.1f}%", ("Body volume", "")),
        *(
            (f"Depth of {name}, planned {depth['planned']:.0f} mm", f"{depth['change']:+z.1f} mm", ("Beam depth", name))
            for name, depth in fraction["depths_mm"].items()
        ),
    ]
    return [Line(label=label, cells=[_cell(text, key in crossed)], tolerance="") for label, text, key in figures]


def _crossed(course: Course, index: int) -> set[tuple[str, str]]:
    return {(one["trend"], one["series"]) for one in course["crossings"] if one["fraction"] == index}


def _cell(text: str, isCrossed: bool) -> Cell:
    return Cell(text=text, verdict=Verdict.FAIL if isCrossed else None, why="")


def _gray(statistics: DoseStatistics | None, key: str) -> str:
    return f"{dict(statistics)[key]:.1f}" if statistics else "\N{EN DASH}"
