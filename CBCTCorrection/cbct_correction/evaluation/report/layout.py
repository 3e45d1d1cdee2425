"""The look that all reports share: one self-contained, printable HTML file that says whose scan it is about."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Self

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from cbct_correction import __version__
from cbct_correction.errors import CBCTError
from cbct_correction.io.atomic import replacing
from cbct_correction.io.spreadsheets import naming_the_file

_ENTRIES = ("patient_id", "scan_date", "scanner", "reference")


@dataclass(frozen=True)
class ReportHeader:
    """Whose scan a report is about. What is empty is left out."""

    patient_id: str = ""
    scan_date: str = ""
    scanner: str = ""
    reference: str = ""
    """The name of the planning CT."""
    anonymous: bool = False
    """Shows only the scanner. The page itself must then name no file or folder."""

    @classmethod
    def of(cls, tag: Callable[[str], str], reference: str = "", anonymous: bool = False) -> Self:
        """`tag` gives the text of a DICOM attribute of the scan, or nothing."""
        date = tag("AcquisitionDate") or tag("SeriesDate") or tag("StudyDate")
        scanner = f"{tag('Manufacturer')} {tag('ManufacturerModelName')}".strip()
        return cls(tag("PatientID"), re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", date), scanner, reference, anonymous)

    def updated_from(self, path: Path) -> Self:
        """With the entries of a JSON file, which can say what an image file's header does not."""
        with naming_the_file(path):
            entries = json.loads(path.read_bytes())
            if not isinstance(entries, dict) or not set(entries) <= set(_ENTRIES):
                raise CBCTError(f"It must be a JSON object with no other keys than {', '.join(_ENTRIES)}.")
        return replace(self, **entries)


def write_page(template: Path, output: Path, header: ReportHeader, **values: object) -> None:
    """Renders a Jinja `template` that extends "base.html". All text in `values` is escaped."""
    loader = FileSystemLoader([template.parent, Path(__file__).parent])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    if header.anonymous:
        header = replace(header, patient_id="", scan_date="", reference="")
    made = datetime.now().strftime("%Y-%m-%d %H:%M")
    html = pages.get_template(template.name).render(values, header=header, version=__version__, made=made)
    with replacing(output) as draft:  # A file's name need not be valid Unicode.
        draft.write_text(html, encoding="utf-8", errors="backslashreplace")
