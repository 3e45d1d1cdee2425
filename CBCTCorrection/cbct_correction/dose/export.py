"""Finds in one patient's export the plan, what the plan refers to, and the scans of its course."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydicom import Dataset

from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.survey import Survey
from cbct_correction.errors import CBCTError
from cbct_correction.io.dicom.attributes import is_ours
from cbct_correction.io.dicom.files import DicomFile, DicomStore, damage_as_error
from cbct_correction.io.dicom.objects import referenced_series
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import Progress


@dataclass(frozen=True)
class DailyScan:
    found: FoundScan
    header: Dataset = field(repr=False)
    """Of one slice."""
    checksums: list[int]

    @property
    def date(self) -> str | None:
        return self.found.day.isoformat() if self.found.day else None


@dataclass(frozen=True)
class PatientExport:
    folder: Path
    plan: Dataset = field(repr=False)
    structures: Dataset = field(repr=False)
    doses: list[Dataset] = field(repr=False)
    """Those that refer to the plan."""
    ct: FoundScan
    ct_header: Dataset = field(repr=False)
    checksums: list[int]
    """Of the plan, its structures, its doses and the slices of its CT."""
    scans: list[DailyScan]
    """Oldest first."""
    registrations: list[DicomFile]
    problems: list[str]
    """Why a file or series that may be a scan of the course was left out."""

    @classmethod
    def find(cls, inputs: Path, plan_name: str, scanners: BatchOptions, outdir: Path, progress: Progress) -> Self:
        survey = Survey(inputs, scanners, progress, without=outdir)
        series = list({scan.series: scan for scan in survey.scans if scan.series}.values())
        objects = {file for files in survey.objects.values() for file in files}
        problems = list(dict.fromkeys(survey.problems.values()))
        with DicomStore(survey.root) as store, damage_as_error("export"):

            def read(modality: str) -> dict[DicomFile, Dataset]:
                found = ((file, store.read(file, pixels=False)) for file in survey.objects.get(modality, ()))
                return dict({header.get("SOPInstanceUID"): (file, header) for file, header in found}.values())

            def slices(scan: FoundScan) -> tuple[Dataset, list[int]]:
                """Without the registrations, of which a CT gains one with each fraction."""
                files = [file for file in scan.files if file not in objects]
                return store.read(files[0], pixels=False), sorted(set(map(store.checksum, files)))

            plan_file, plan = _plan(read("RTPLAN"), plan_name, problems)
            structures_file, ct = _structures(read("RTSTRUCT"), plan, series)
            doses = [file for file, dose in read("RTDOSE").items() if not is_ours(dose) and _is_dose_of(dose, plan, ct)]
            scans = [DailyScan(scan, *slices(scan)) for scan in series if _is_daily(scan, ct)]
            if not scans:
                advice = "If a scanner's series were taken for planning CTs, name it in --cbct-scanners."
                raise CBCTError(" ".join(["The export holds no CBCT.", *(problems[:1] or [advice])]))
            ct_header, checksums = slices(ct)
            return cls(
                survey.root,
                store.read(plan_file, pixels=False),  # anew, since only an unparsed file shows that it is cut
                store.read(structures_file, pixels=False),
                [store.read(file, pixels=True) for file in doses],
                ct,
                ct_header,
                checksums + sorted(map(store.checksum, (plan_file, structures_file, *doses))),
                sorted(scans, key=lambda scan: (scan.date or "", scan.found.time)),
                survey.objects.get("REG", []),
                problems,
            )


def _plan(plans: dict[DicomFile, Dataset], name: str, problems: list[str]) -> tuple[DicomFile, Dataset]:
    if not plans:
        raise CBCTError(" ".join(["The export holds no RT Plan.", *problems[:1]]))
    if name:
        chosen = [(file, plan) for file, plan in plans.items() if name in (_label(plan), plan.get("SOPInstanceUID"))]
    else:
        treating = [(file, plan) for file, plan in plans.items() if plan.get("PlanIntent") != "VERIFICATION"]
        chosen = treating or list(plans.items())
    if len(chosen) != 1:
        listed = ", ".join(f"{_label(plan)!r} ({plan.get('SOPInstanceUID')})" for plan in plans.values())
        raise CBCTError(f"Name one of the export's plans with --plan, by its label or UID: {listed}.")
    return chosen[0]


def _label(plan: Dataset) -> str:
    return str(plan.get("RTPlanLabel") or "")


def _structures(sets: dict[DicomFile, Dataset], plan: Dataset, series: list[FoundScan]) -> tuple[DicomFile, FoundScan]:
    """The plan's own structure set or, without it, the only one in the plan's frame that was drawn on a planning CT."""
    wanted = {item.get("ReferencedSOPInstanceUID") for item in plan.get("ReferencedStructureSetSequence") or []}
    frame = str(plan.get("FrameOfReferenceUID") or "")
    own = [(file, one) for file, one in sets.items() if one.get("SOPInstanceUID") in wanted]
    found = [
        (file, scan)
        for file, one in own or sets.items()
        for scan in _drawn_on(one, series)
        if frame in ("", scan.frame) and (own or scan.kind not in (Kind.CBCT, Kind.CORRECTED))
    ]
    if len(found) == 1:
        return found[0]
    if not own:
        raise CBCTError("The export lacks the RT Structure Set that the plan refers to.")
    if found:
        raise CBCTError("The plan's structure set fits several CT series. Keep only the planning CT in the export.")
    raise CBCTError("The export lacks the planning CT: the series that the plan's structures were drawn on.")


def _drawn_on(structures: Dataset, series: list[FoundScan]) -> list[FoundScan]:
    """Anonymisers can break the reference to the series, and leave that to the frame."""
    named = referenced_series(structures)
    frames = {roi.get("ReferencedFrameOfReferenceUID") for roi in structures.get("StructureSetROISequence") or []}
    return [scan for scan in series if scan.series in named] or [
        scan for scan in series if scan.frame in frames and scan.kind in (Kind.PLANNING_CT, Kind.UNDECIDED)
    ]


def _is_dose_of(dose: Dataset, plan: Dataset, ct: FoundScan) -> bool:
    plans = {item.get("ReferencedSOPInstanceUID") for item in dose.get("ReferencedRTPlanSequence") or []}
    return plans <= {plan.get("SOPInstanceUID")} and dose.get("FrameOfReferenceUID") == ct.frame


def _is_daily(scan: FoundScan, ct: FoundScan) -> bool:
    """A series of an unknown scanner counts, unless it was taken with the planning CT, as the phases of a 4DCT are."""
    taken_with_ct = (scan.scanner, scan.frame, scan.day) == (ct.scanner, ct.frame, ct.day)
    return scan is not ct and (scan.kind is Kind.CBCT or (scan.kind is Kind.UNDECIDED and not taken_with_ct))
