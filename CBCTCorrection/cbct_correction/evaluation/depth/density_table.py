"""A clinic's calibration from Hounsfield units to density relative to water."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.rois.markups import parse_number
from cbct_correction.evaluation.rois.reading import naming_the_file

_HU_TITLE = re.compile(r"\bhu\b|hounsfield|\bct ?(numbers?|no|values?)\b|^ct$")
_RELATIVE_TITLE = re.compile(r"electron|\b(r?ed|rsp|spr)\b|stopping|\b(rho|\N{GREEK SMALL LETTER RHO}) ?e\b")
_DENSITY_TITLE = re.compile(r"dens|\b(rho|\N{GREEK SMALL LETTER RHO})\b")
_MAX_DIP = 0.05
"""Measured inserts of nearly the same HU can be out of order by a little."""


@dataclass(frozen=True)
class DensityTable:
    """Linear between its points, and level beyond its ends."""

    hu: Sequence[float]
    density: Sequence[float]
    name: str = "the given table"

    def __post_init__(self) -> None:
        if len(self.hu) != len(self.density) or len(self.hu) < 2 or not np.isfinite([self.hu, self.density]).all():
            raise CBCTError("A density table needs two or more pairs of HU and density.")
        for (hu, density), (next_hu, next_density) in pairwise(zip(self.hu, self.density, strict=True)):
            if next_hu <= hu:
                raise CBCTError(f"Each HU needs one density, in rising order, but {next_hu:g} follows {hu:g}.")
            if next_density < density - _MAX_DIP or min(density, next_density) < 0:
                raise CBCTError(
                    f"The density goes from {density:g} at {hu:g} HU to {next_density:g} at {next_hu:g} HU."
                )
        if self.hu[0] > -900 or self.hu[-1] < 200:
            raise CBCTError(
                f"It runs from {self.hu[0]:g} to {self.hu[-1]:g} HU, and must reach from air (-1000 HU) to bone."
            )
        if not 0.9 <= (water := float(self(np.zeros(())))) <= 1.1:
            raise CBCTError(f"Its density at 0 HU is {water:g}; it must be relative to water, and so near 1 there.")

    def __call__(self, hu: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(hu, self.hu, self.density))

    @classmethod
    def read(cls, file: str | Path) -> Self:
        """From a CSV with a column of HU and one of density, in any order of rows."""
        path = Path(file).expanduser()
        with naming_the_file(file):
            points = sorted(set(_points(path.read_text("utf-8-sig").splitlines())))
            return cls([hu for hu, _ in points], [density for _, density in points], f"'{path.name}'")


DEFAULT_TABLE = DensityTable((-1000, 0, 50, 100, 1000, 3000), (0, 1, 1.05, 1.07, 1.55, 2.6), "the default table")
"""Relative electron density, of the shape that is usual at 120 kV. It is no scanner's calibration."""


def _points(lines: list[str]) -> Iterator[tuple[float, float]]:
    start, delimiter, width, columns = _layout(lines)
    for number, line in enumerate(lines[start:], start + 1):
        cells = _cells(line, delimiter)
        hu, density = (cells[column] if column < len(cells) else "" for column in columns)
        is_units = number == start + 1 and not _is_number(density)
        if line.lstrip().startswith("#") or (not _is_number(hu) and (is_units or not density)):  # or a footnote
            continue
        try:
            if any(cells[width:]):
                raise CBCTError("it has more cells than the header; put quotes around any that holds the separator")
            # No density is in the thousands, so a comma in one is decimal.
            yield _hu(hu, delimiter), parse_number(density.replace(",", "."), "the density")
        except CBCTError as error:
            raise CBCTError(f"Line {number}: {error}.") from error


def _hu(text: str, delimiter: str) -> float:
    """Nobody gives a thousandth of an HU, so three digits after the only separator are thousands."""
    text = re.sub(r"(?i)\s|hu$", "", text)
    return parse_number(re.sub(r"^(\D?[1-9]\d?)[.,'](\d{3})(?=$|[.,])", r"\1\2", text), "the HU", delimiter)


def _layout(lines: list[str]) -> tuple[int, str, int, tuple[int, int]]:
    """The first line of values, the separator, the number of columns, and those of HU and density."""
    for index, line in enumerate(lines):
        for delimiter in ";\t, ":
            cells = _cells(line, delimiter)
            filled = [n for n, cell in enumerate(cells) if cell]
            if len(filled) == 2 and all(_is_number(cells[n]) for n in filled):
                return index, delimiter, len(cells), (filled[0], filled[1])
            titles = [" ".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
            hu, relative, density = (
                [n for n, title in enumerate(titles) if pattern.search(title)]
                for pattern in (_HU_TITLE, _RELATIVE_TITLE, _DENSITY_TITLE)
            )
            density = [n for n in relative or density if n not in hu]
            if hu and density and delimiter != " ":
                if len(hu) > 1 or len(density) > 1:
                    both = " and ".join(repr(cells[n]) for n in (hu if len(hu) > 1 else density))
                    raise CBCTError(f"The columns {both} could each be meant; keep one of them.")
                return index + 1, delimiter, len(cells), (hu[0], density[0])
    raise CBCTError("It needs columns named HU and density, or just two columns of numbers with the HU first.")


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+\N{MINUS SIGN}]?[\d.,]*\d\.?([eE][-+]?\d+)?", text))
