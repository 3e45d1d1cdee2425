"""Tables that users type, or save from a spreadsheet."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cbct_correction.errors import CBCTError


@dataclass(frozen=True)
class Spreadsheet:
    header: list[str]
    separator: str
    rows: dict[int, list[str]]
    """By line number, without blank lines, comments and a total. Each has at least as many cells as the header."""

    @contextmanager
    def row(self, line: int) -> Iterator[list[str]]:
        """The cells of a row. An error about them gets its line number."""
        try:
            if any(self.rows[line][len(self.header) :]):
                raise CBCTError("it has more cells than the header; put quotes around any that holds the separator")
            yield self.rows[line]
        except CBCTError as error:
            raise CBCTError(f"Line {line}: {error}.") from error


def read_table(text: str, is_header: Callable[[list[str]], bool], separators: str = ",;\t") -> Spreadsheet | None:
    """The table under the first line that `is_header` with one of the `separators`. Titles may stand above it."""
    lines = text.splitlines(keepends=True)
    for start in range(len(lines)):
        for separator in separators:
            reader = csv.reader(
                map(lines.__getitem__, range(start, len(lines))), delimiter=separator, skipinitialspace=True
            )
            cleaned = ([" ".join(cell.split()) for cell in cells] for cells in reader)
            if is_header(header := next(cleaned)):
                sheet = Spreadsheet(header, separator, {})
                for cells in cleaned:
                    is_comment = cells and cells[0].startswith("#") and len(cells) < len(header)
                    if any(cells) and not is_comment and cells[0].lower() != "total":
                        sheet.rows[start + reader.line_num] = cells + [""] * (len(header) - len(cells))
                return sheet
    return None


def parse_number(text: str, key: str, separator: str = ",") -> float:
    """With a decimal point or comma, and perhaps its unit. `key` names it in the error, which is a clause."""
    text = re.sub(r"(?i)(?<=\d) *(mm|hu)$|(?<=\d) (?=\d{3}\b)", "", text.strip().replace("\N{MINUS SIGN}", "-"))
    # Where commas are decimal, points group thousands. Only HU are likely to be that large.
    grouping = "." * key.endswith("_hu") if separator == ";" else ","
    if (found := re.fullmatch(r"[-+]?[1-9]\d{0,2}([.,])\d{3}", text)) and found[1] == grouping:
        raise CBCTError(
            f"{key} is {text!r}, whose separator may be for decimals or thousands; use fewer digits or none"
        )
    try:
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise CBCTError(f"{key} is {text!r}, which is not a number")


@contextmanager
def naming_the_file(name_or_file: str | Path) -> Iterator[None]:
    """Turns what goes wrong with a user's file into one error that names it."""
    try:
        yield
    except (CBCTError, csv.Error) as error:
        raise CBCTError(f"Cannot use '{name_or_file}'. {error}") from error
    except UnicodeDecodeError as error:
        raise CBCTError(f"Cannot use '{name_or_file}'. It is not UTF-8 text; save it as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise CBCTError(f"Cannot use '{name_or_file}'. It is not valid JSON: {error}.") from error
    except OSError as error:
        raise CBCTError(f"Cannot use '{name_or_file}'. {error.strerror or error}.") from error
