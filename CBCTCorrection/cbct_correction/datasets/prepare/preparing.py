"""`prepare`: from a folder of studies to a folder of pairs."""

from pathlib import Path

from cbct_correction.datasets.cases import PREPARATION_RECORD, PRIVATE_SUFFIX
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.prepare.prepared_cases import PreparedCases
from cbct_correction.datasets.prepare.private import ScanRow, private_folder
from cbct_correction.datasets.prepare.result import Preparation
from cbct_correction.datasets.prepare.run import FAILED, PreparationRun
from cbct_correction.datasets.prepare.sources import find_sources
from cbct_correction.errors import CBCTError
from cbct_correction.image.scan import Scan
from cbct_correction.io.atomic import check_writable_beside
from cbct_correction.io.checksums import checksum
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
    """Pairs every CBCT under `studies` that `pairs` lacks. One that fails is listed in the result, and the rest go on.

    `align_to` is one patient's CT, onto whose voxels all pairs are moved. `private` is the folder for what identifies
    patients, by default beside `pairs`.
    """
    studies, pairs = Path(studies).expanduser(), Path(pairs).expanduser()
    private = Path(private).expanduser() if private else Path(f"{pairs.resolve()}{PRIVATE_SUFFIX}")
    _check_folders(studies, pairs, private)
    target = Scan.cleaned(read_volume(align_to).image) if align_to else None
    sources, problems = find_sources(studies, pairs, scanners or BatchOptions(), part_of(progress, 0, _SURVEY_SHARE))
    if not problems and not any(source.kind in (Kind.CBCT, Kind.UNDECIDED) for source in sources):
        raise CBCTError(f"Found no CBCT under '{studies}'. An image file needs cbct in its name or its folder's.")
    rows = [ScanRow(source.place, source) for source in sources]
    rows += [ScanRow(place, status=FAILED, message=problem) for place, problem in problems.items()]
    with private_folder(private) as folder:
        run = PreparationRun(PreparedCases(pairs, checksum(target.hu) if target else ""), folder, sources, target)
        try:
            run.finish(rows, part_of(progress, _SURVEY_SHARE, 1))
        finally:
            folder.write_table(rows)
    for number, row in enumerate(rows, 2):  # as a spreadsheet counts them
        if row.message:
            line = f"Row {number}{f', scan {row.source.code}' if row.source and row.source.code else ''}: {row.message}"
            (run.done.failed if row.status == FAILED else run.done.notes).append(line)
    return run.done


def _check_folders(studies: Path, pairs: Path, private: Path) -> None:
    if not studies.is_dir():
        raise CBCTError(f"'{studies}' is not a folder.")
    if any(folder.resolve().is_relative_to(pairs.resolve()) for folder in (studies, private)):
        raise CBCTError(f"The studies and the private folder identify patients, so they must lie outside '{pairs}'.")
    try:
        check_writable_beside(pairs / PREPARATION_RECORD)
    except OSError as error:
        raise CBCTError(f"Cannot write '{pairs}': {error.strerror}.") from error
