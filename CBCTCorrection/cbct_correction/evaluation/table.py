"""The result of measuring: one table with its verdicts, and its JSON and CSV."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cbct_correction.evaluation.depth.comparison import DEPTH, Depths
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.rows import Caveat, Row, Verdict
from cbct_correction.evaluation.values import NotMeasurable, Value
from cbct_correction.io.tables import write_csv

_REASONS_PER_SECTION = 3


@dataclass(frozen=True)
class Measurement:
    """The result of `measure`. Index it by a key of the JSON to get that figure of each image.

    Example:
        >>> before, after = result["mae"]  # each a float or a NotMeasurable
        >>> result["rois", "Fat 1", "mean"], result.verdict(1), result.reasons(1)
    """

    names: list[str]
    has_reference: bool
    rows: list[Row]
    notes: list[str]
    """Sentences that the user should read, the caveats among them."""
    caveats: list[Caveat]
    rois: list[Roi] = field(repr=False)
    depths: Depths | None

    def __getitem__(self, key: str | tuple[str, ...]) -> list[Value | None]:
        row = {row.key: row for row in self.rows}[(key,) if isinstance(key, str) else key]
        return list(row.values[: len(self.names)])

    @property
    def columns(self) -> list[str]:
        return self.names + ["Reference"] * self.has_reference

    def is_circular(self, image: int) -> bool:
        """Whether the reference guided the correction of an image, or may have."""
        return any(caveat.verdict == Verdict.CIRCULAR and image in caveat.images for caveat in self.caveats)

    def verdict_of(self, row: Row, column: int) -> Verdict | None:
        """The reference is not judged, and nor is an image by the reference that guided it."""
        if row.against_reference and self.is_circular(column) and isinstance(row.value(column), float):
            return Verdict.CIRCULAR
        return row.limit.verdict(row.value(column)) if row.limit and column < len(self.names) else None

    def verdict(self, image: int) -> Verdict:
        """The worst of the checks and caveats of an image, which is given by its index."""
        image = range(len(self.names))[image]
        found = {self.verdict_of(row, image) for row in self.rows}
        found |= {caveat.verdict for caveat in self.caveats if image in caveat.images}
        return next((verdict for verdict in Verdict if verdict in found), Verdict.NOT_VERIFIED)

    def reasons(self, image: int) -> list[str]:
        """Why an image does not pass, in sentences. Empty if it does."""
        image, reasons = range(len(self.names))[image], []
        for title, rows in self.sections().items():
            missed = [row for row in rows if self.verdict_of(row, image) in (Verdict.FAIL, Verdict.INCOMPLETE)]
            shown = missed if len(missed) <= _REASONS_PER_SECTION else missed[: _REASONS_PER_SECTION - 1]
            reasons += [row.complaint(image) for row in shown]
            reasons += [f"{len(missed) - len(shown)} more checks under '{title}' are not met."] * (shown is not missed)
        return reasons + list(dict.fromkeys(caveat.text for caveat in self.caveats if image in caveat.images))

    def sections(self) -> dict[str, list[Row]]:
        """The rows to show. A tissue that is absent, or a missing reference, is not worth seven rows."""
        sections: dict[str, list[Row]] = {}
        for row in self.rows:
            sections.setdefault(row.section, []).append(row)
        silent = (NotMeasurable("no such voxels"), NotMeasurable("no reference"))
        return {title: rows for title, rows in sections.items() if rows[0].values[0] not in silent}

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints, unrounded. A figure with no value is None, with the reason under "not_measurable"."""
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
                entry["circular"] = self.is_circular(column)
                entry["verdict"], entry["reasons"] = self.verdict(column).value, self.reasons(column)
                entry["failed"] = [list(row.key) for row in self.rows if self.verdict_of(row, column) == Verdict.FAIL]
        reference = {"reference": entries.pop()} if self.has_reference else {}
        depth = {"depth": self.depths.setup()} if self.depths else {}
        return {"images": entries, **reference, **depth, "notes": self.notes}

    def write_csv(self, path: Path) -> None:
        write_csv(self._csv_lines(), path)

    def _csv_lines(self) -> Iterator[list[Any]]:
        images, columns = range(len(self.names)), range(len(self.columns))
        yield ["Section", "Quantity", *self.columns, "Tolerance", *(f"Verdict of {name}" for name in self.names)]
        for row in (row for rows in self.sections().values() for row in rows):
            yield [
                row.section,
                row.label,
                *map(row.value, columns),
                row.limit,
                *(self.verdict_of(row, n) for n in images),
            ]
        yield ["Verdict", "All checks", *[None] * (len(columns) + 1), *map(self.verdict, images)]
        yield from (["Note", note] for note in self.notes)
        if self.depths:
            yield ["Note", str(self.depths)]
            for angle, depths_mm in enumerate(zip(*map(self.depths.by_angle, columns), strict=True)):
                cells = ["not measurable" if mm is None else mm for mm in depths_mm]
                yield [f"{DEPTH} by angle", f"Gantry {angle} (mm)", *cells]
