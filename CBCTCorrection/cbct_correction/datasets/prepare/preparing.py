"""`prepare`: from a folder of studies to a folder of pairs."""

from pathlib import Path

from cbct_correction.datasets.cases import PRIVATE_SUFFIX
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.prepare.private import ScanRow, private_folder
from cbct_correction.datasets.prepare.result import Preparation
from cbct_correction.datasets.prepare.run import FAILED, PreparationRun
from cbct_correction.datasets.survey import Survey, searchable
from cbct_correction.errors import CBCTError
from cbct_correction.image.scan import Scan
from cbct_correction.io.atomic import check_writable
from cbct_correction.io.formats import folder_of
from cbct_correction.io.reading import read_volume
from cbct_correction.options.correction import BatchOptions
from cbct_correction.progress import Progress, part_of, silent

_SURVEY_SHARE = 0.1


def prepare(
    studies: str | Path,
    pairs: str | Path,
    scanners: BatchOptions | None = None,
    align_to: str | Path | None = None,
    private: str | Path | None = None,
    progress: Progress = silent,
) -> Preparation:
    """Registers each patient's planning CT to their CBCTs, and writes the pairs that `train` reads.

    Args:
        studies: A folder or zip archive of DICOM series or image files. It is only read.
        pairs: The folder for the pairs. Those that it holds already are kept as they are.
        scanners: The scanners whose headers do not tell a CBCT from a planning CT.
        align_to: One patient's CT, onto whose voxels all pairs are moved.
        private: The folder for what identifies patients. By default it lies beside `pairs`.
        progress: Called with the finished fraction and the name of the step.

    Returns:
        The cases that were made or found, and a line for each scan that failed. The other scans go on.

    Raises:
        CBCTError: There is no CBCT, a folder cannot be used, or the disk is full.

    Example:
        >>> done = prepare("studies", "pairs")
        >>> print(done.summary(), *done.failed)
    """
    studies, pairs = folder_of(Path(studies).expanduser()), Path(pairs).expanduser()
    private = Path(private).expanduser() if private else Path(f"{pairs.resolve()}{PRIVATE_SUFFIX}")
    _check_folders(studies, pairs, private)
    target = Scan.cleaned(read_volume(align_to).image, compact=True) if align_to else None
    with searchable(studies) as searched:
        survey = Survey(searched, scanners or BatchOptions(), part_of(progress, 0, _SURVEY_SHARE), without=pairs)
        if not survey.problems and not any(scan.kind in (Kind.CBCT, Kind.UNDECIDED) for scan in survey.scans):
            raise CBCTError(f"Found no CBCT under '{studies}'. An image file needs cbct in its name or its folder's.")
        rows = [ScanRow(studies / scan.relative, scan) for scan in survey.scans]
        rows += [ScanRow(place, status=FAILED, message=problem) for place, problem in survey.problems.items()]
        with private_folder(private) as folder:
            run = PreparationRun(rows, pairs, folder, target)
            try:
                run.finish(part_of(progress, _SURVEY_SHARE, 1))
            finally:
                folder.write_table(rows)
    for number, row in enumerate(rows, 2):  # as a spreadsheet counts them
        if row.message:
            line = f"Row {number}{f', scan {row.code}' * bool(row.code)}: {row.message}"
            (run.done.failed if row.status == FAILED else run.done.notes).append(line)
    return run.done


def _check_folders(studies: Path, pairs: Path, private: Path) -> None:
    if any(folder.resolve().is_relative_to(pairs.resolve()) for folder in (studies, private)):
        raise CBCTError(f"The studies and the private folder identify patients, so they must lie outside '{pairs}'.")
    check_writable(pairs)
