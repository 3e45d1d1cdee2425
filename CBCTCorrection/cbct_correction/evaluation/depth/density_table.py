"""A clinic's calibration from Hounsfield units to density relative to water."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.io.spreadsheets import naming_the_file, parse_number, read_table

_HU_TITLE = re.compile(r"\bhu\b|hounsfield|\bct ?(numbers?|no|values?)\b|^ct$")
_RELATIVE_TITLE = re.compile(r"electron|\b(r?ed|rsp|spr)\b|stopping|\b(rho|\N{GREEK SMALL LETTER RHO}) ?e\b")
_DENSITY_TITLE = re.compile(r"dens|\b(rho|\N{GREEK SMALL LETTER RHO})\b")
_MAX_DIP = 0.05
"""Measured inserts of nearly the same HU can be out of order by a little."""


@dataclass(frozen=True)
class DensityTable:
    """A calibration from HU to density relative to water: linear between its points, and level beyond its ends.

    Args:
        hu: In rising order, from air to bone.
        density: For each of `hu`, the relative electron density or stopping power.
        name: What reports call it.

    Raises:
        CBCTError: If the points are out of order, do not reach from air to bone, or are not relative to water.

    Example:
        >>> DensityTable([-1000, 0, 1000], [0, 1, 1.6])([500])
        array([1.3])
    """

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
            points = sorted(set(_points(path.read_text("utf-8-sig"))))
            return cls([hu for hu, _ in points], [density for _, density in points], f"'{path.name}'")


DEFAULT_TABLE = DensityTable((-1000, 0, 50, 100, 1000, 3000), (0, 1, 1.05, 1.07, 1.55, 2.6), "the default table")
"""Relative electron density, of the shape that is usual at 120 kV. It is no scanner's calibration."""


def _points(text: str) -> Iterator[tuple[float, float]]:
    sheet = read_table(text, lambda cells: bool(_named(cells)), ";\t,")
    sheet = sheet or read_table(text, lambda cells: bool(_numeric(cells)), ";\t, ")
    if sheet is None:
        raise CBCTError("It needs columns named HU and density, or just two columns of numbers with the HU first.")
    hu_at, density_at = _named(sheet.header) or _numeric(sheet.header)
    if _numeric(sheet.header):
        sheet.rows[min(sheet.rows, default=2) - 1] = sheet.header
    # No density is in the thousands, so the densities tell which mark is decimal.
    grouping = "." if any("," in cells[density_at] for cells in sheet.rows.values()) else ","
    for line in sheet.rows:
        hu, density = sheet.rows[line][hu_at], sheet.rows[line][density_at]
        is_units = line == min(sheet.rows) and not _is_number(density)
        if not sheet.rows[line][0].startswith("#") and (_is_number(hu) or (density and not is_units)):  # or a footnote
            with sheet.row(line):
                hu = re.sub(rf"[{grouping}'](?=\d{{3}}\b)", "", hu)
                yield (
                    parse_number(hu.replace(",", "."), "the HU"),
                    parse_number(density.replace(",", "."), "the density"),
                )


def _named(header: list[str]) -> list[int]:
    """The columns of HU and of density, or nothing."""
    titles = [" ".join(re.findall(r"[^\W_]+", cell.lower())) for cell in header]
    hu, relative, density = (
        [n for n, title in enumerate(titles) if pattern.search(title)]
        for pattern in (_HU_TITLE, _RELATIVE_TITLE, _DENSITY_TITLE)
    )
    density = [n for n in relative or density if n not in hu]
    if hu and density and len(hu + density) > 2:
        both = " and ".join(repr(header[n]) for n in (hu if len(hu) > 1 else density))
        raise CBCTError(f"The columns {both} could each be meant; keep one of them.")
    return hu + density if hu and density else []


def _numeric(cells: list[str]) -> list[int]:
    """The columns of HU and of density in a row of a table with no header, or nothing."""
    filled = [n for n, cell in enumerate(cells) if cell]
    return filled if len(filled) == 2 and all(_is_number(cells[n]) for n in filled) else []


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+\N{MINUS SIGN}]?[\d.,]*\d\.?([eE][-+]?\d+)?", text))
