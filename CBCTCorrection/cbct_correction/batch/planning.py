"""Finds each CBCT's planning CT: by patient ID and date, or for an image file by its folder."""

from collections import defaultdict
from pathlib import Path

from cbct_correction.batch.kinds import Kind, stem_of
from cbct_correction.batch.survey import Scan, Survey
from cbct_correction.errors import CBCTError


class PlanningCts:
    def __init__(self, survey: Survey, folder: Path, inputs: Path) -> None:
        """`survey` is of `folder`."""
        self.folder, self._inputs = folder, inputs
        here, there = folder.resolve(), inputs.resolve()
        self._apart = not (here.is_relative_to(there) or there.is_relative_to(here))
        self._series: dict[str, dict[str, Scan]] = defaultdict(dict)
        self._files: dict[Path, list[Scan]] = defaultdict(list)
        for scan in survey.scans:
            if scan.kind in (Kind.PLANNING_CT, Kind.UNDECIDED):
                self._series[scan.patient].setdefault(scan.series, scan)
            elif not scan.files and stem_of(scan.place) == "ct":
                self._files[scan.place.parent.relative_to(folder)].append(scan)

    def of(self, cbct: Scan) -> Scan:
        if not cbct.files:
            found = self._files[cbct.place.parent.relative_to(self._inputs)]
            if len(found) != 1:
                raise CBCTError(f"It needs one planning CT named ct in the matching folder, which has {len(found)}.")
            return found[0]
        if not cbct.patient:
            raise CBCTError("It has no patient ID by which to find its planning CT.")
        series = self._series[cbct.patient].values()
        # In a folder of its own, the user's word stands in for the headers' signs.
        found = [ct for ct in series if ct.kind is Kind.PLANNING_CT or (self._apart and ct.scanner != cbct.scanner)]
        if not found:
            advice = " If an undecided series is one, name its scanner in --ct-scanners." * bool(series)
            raise CBCTError(f"No planning CT has its patient ID.{advice}")
        return found[0] if len(found) == 1 else _nearest(found, cbct)


def _nearest(found: list[Scan], cbct: Scan) -> Scan:
    gaps = [abs(ct.time - cbct.time) for ct in found if ct.time and cbct.time]
    if len(gaps) < len(found) or gaps.count(min(gaps)) > 1:
        raise CBCTError(f"Its patient has {len(found)} planning CTs, and their dates do not tell which is nearest.")
    return found[gaps.index(min(gaps))]
