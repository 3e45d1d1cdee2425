"""The results of a study as one table, which the terminal, JSON, CSV, the report and the panel all show."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cbct_correction.evaluation.depth.result import DEPTH, GANTRY_DEGREES, Depths
from cbct_correction.evaluation.metrics.values import NotMeasurable, Value
from cbct_correction.io.tables import write_csv

PASS, FAIL, INCOMPLETE, CIRCULAR = "pass", "fail", "incomplete", "circular"


@dataclass(frozen=True)
class Limit:
    low: float = -math.inf
    high: float = math.inf
    required: bool = False
    """Whether a volume cannot pass without this value."""

    def __str__(self) -> str:
        if self.low == -math.inf:
            return f"at most {self.high:g}"
        return f"at least {self.low:g}" if self.high == math.inf else f"from {self.low:g} to {self.high:g}"

    def verdict(self, value: Value | None) -> str:
        if isinstance(value, float):
            return PASS if self.low <= value <= self.high else FAIL
        return INCOMPLETE if value and self.required else ""


@dataclass(frozen=True)
class Row:
    section: str
    label: str
    key: tuple[str, ...]
    """Where the value is in the JSON."""
    values: Sequence[Value | None]
    """For each image, then perhaps for the reference. None where the figure does not apply."""
    digits: int = 1
    limit: Limit | None = None
    against_reference: bool = False

    def value(self, column: int) -> Value | None:
        return self.values[column] if column < len(self.values) else None


@dataclass(frozen=True)
class Measurement:
    """The result of `measure`.

    Example::

        result["mae"]  # of each image; a float or a NotMeasurable
        result["rois", "Fat 1", "mean"]
    """

    names: list[str]
    has_reference: bool
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    depths: Depths | None = None
    circular: frozenset[int] = frozenset()
    """The images whose correction the reference guided, or may have."""

    def __getitem__(self, key: str | tuple[str, ...]) -> list[Value | None]:
        row = {row.key: row for row in self.rows}[(key,) if isinstance(key, str) else key]
        return list(row.values[: len(self.names)])

    @property
    def columns(self) -> list[str]:
        return self.names + ["Reference"] * self.has_reference

    def verdict_of(self, row: Row, column: int) -> str:
        """The reference is not judged, and nor is an image by the reference that guided it."""
        if row.against_reference and column in self.circular and isinstance(row.value(column), float):
            return CIRCULAR
        return row.limit.verdict(row.value(column)) if row.limit and column < len(self.names) else ""

    def cell(self, row: Row, column: int) -> str:
        """The rounded value, with its verdict if it has one."""
        value, verdict = row.value(column), self.verdict_of(row, column)
        if not isinstance(value, float):
            return str(value or "")
        return f"{value:z.{row.digits}f}" + f" ({verdict})" * bool(verdict)

    def verdict(self, column: int) -> str:
        """The worst of an image's checks; empty if it had none."""
        verdicts = {self.verdict_of(row, column) for row in self.rows}
        return next((verdict for verdict in (FAIL, INCOMPLETE, CIRCULAR, PASS) if verdict in verdicts), "")

    def summary(self, column: int) -> str:
        judged = [verdict for row in self.rows if (verdict := self.verdict_of(row, column)) not in ("", CIRCULAR)]
        met = f"{judged.count(PASS)} of {len(judged)} met" if judged else "no checks"
        return f"{met} ({verdict})" if (verdict := self.verdict(column)) else met

    def as_dict(self) -> dict[str, Any]:
        """Unrounded. What is not measurable is None, with the reason under "not_measurable" beside it."""
        entries: list[dict[str, Any]] = [{"name": name} for name in self.columns]
        for column, entry in enumerate(entries):
            for row in self.rows:
                if (value := row.value(column)) is not None:
                    holder = entry
                    for part in row.key[:-1]:
                        holder = holder.setdefault(part, {})
                    holder[row.key[-1]] = value if isinstance(value, float) else None
                    if isinstance(value, NotMeasurable):
                        holder.setdefault("not_measurable", {})[row.key[-1]] = value.reason
            if self.depths:
                entry["depth"]["by_angle_mm"] = self.depths.by_angle(column)
            if column < len(self.names):
                entry["circular"] = column in self.circular
                entry["verdict"] = self.verdict(column) or None
                entry["failed"] = [list(row.key) for row in self.rows if self.verdict_of(row, column) == FAIL]
        reference = {"reference": entries.pop()} if self.has_reference else {}
        depth = {"depth": self.depths.setup()} if self.depths else {}
        return {"images": entries, **reference, **depth, "notes": self.notes}

    def sections(self) -> dict[str, list[Row]]:
        """The rows to show. A tissue that is absent, or a missing reference, is not worth seven rows."""
        sections: dict[str, list[Row]] = {}
        for row in self.rows:
            sections.setdefault(row.section, []).append(row)
        silent = (NotMeasurable("no such voxels"), NotMeasurable("no reference"))
        return {title: rows for title, rows in sections.items() if rows[0].values[0] not in silent}

    def lines(self) -> list[list[str]]:
        """As text: the verdicts, then each section's title and its indented rows, which end with their tolerance."""
        columns = range(len(self.columns))
        lines = [["Verdict", *map(self.summary, range(len(self.names)))]]
        for title, rows in self.sections().items():
            lines.append([title])
            lines += [[f"  {row.label}", *(self.cell(row, n) for n in columns), str(row.limit or "")] for row in rows]
        return lines

    def write_csv(self, path: Path) -> None:
        write_csv(self._csv_lines(), path)

    def _csv_lines(self) -> Iterator[list[Any]]:
        images = range(len(self.names))
        yield ["Section", "Quantity", *self.columns, "Tolerance", *(f"Verdict of {name}" for name in self.names)]
        for row in (row for rows in self.sections().values() for row in rows):
            values = map(row.value, range(len(self.columns)))
            yield [row.section, row.label, *values, row.limit, *(self.verdict_of(row, column) for column in images)]
        yield ["Verdict", "All checks", *[None] * (len(self.columns) + 1), *map(self.verdict, images)]
        yield from (["Note", note] for note in self.notes)
        if self.depths:
            yield ["Note", f"{DEPTH} is {self.depths}."]
            for angle, *depths_mm in zip(
                GANTRY_DEGREES, *map(self.depths.by_angle, range(len(self.columns))), strict=True
            ):
                yield [
                    f"{DEPTH} by angle",
                    f"Gantry {angle} (mm)",
                    *("not measurable" if mm is None else mm for mm in depths_mm),
                ]


def footnoted(lines: list[list[str]]) -> tuple[list[list[str]], list[str]]:
    """For narrow columns: each "not measurable" below the heading becomes a mark, which a footnote explains."""
    reasons = dict.fromkeys(cell for line in lines[1:] for cell in line[1:] if cell.startswith("not measurable"))
    marks = {reason: f"[{number}]" for number, reason in enumerate(reasons, 1)}
    marked = [[marks.get(cell, cell) for cell in line] for line in lines]
    return marked, [f"{mark} {reason}" for reason, mark in marks.items()]
