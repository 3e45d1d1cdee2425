"""The `demo` command."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from cbct_correction.cli.arguments import add_overwrite, path
from cbct_correction.cli.reporting import Reporter
from cbct_correction.errors import CBCTError
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.progress import part_of

if TYPE_CHECKING:
    import SimpleITK as sitk

SUMMARY = "Simulate a scan of a generated phantom, correct it and draw the result."

_MARK = "cbct_correction_demo"


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("outdir", metavar="OUTDIR", type=path, nargs="?", default="demo", help="(default: demo)")
    add_overwrite(parser)
    parser.add_argument("--sample-only", action="store_true", help="Only write the phantom and its scan.")
    parser.add_argument("--course", action="store_true", help="Also generate a course, and recalculate its dose.")


def run(arguments: Namespace, reporter: Reporter) -> None:
    from cbct_correction.correction.pipeline import run_correction
    from cbct_correction.io.outputs import check_output, starts_with
    from cbct_correction.models.model import load_model
    from cbct_correction.simulation.fast.whole_scan import sample_pair

    paths = {name: arguments.outdir / f"{name}.nrrd" for name in ("cbct", "ct", "corrected")}
    picture = arguments.outdir / "demo.png"
    for file in (*paths.values(), picture):  # Real pairs have these very names.
        witness = paths["corrected"] if file == picture else file
        if file.exists() and not (arguments.overwrite or starts_with(witness, _MARK.encode())):
            raise CBCTError(f"The demo would overwrite '{file}', which it did not write. Choose another folder.")
    check_output(paths["cbct"], [], overwrite=True)

    progress, course = part_of(reporter.progress, 0, 0.2 if arguments.course else 1), arguments.outdir / "course"
    progress(0, "Simulating a scan")
    cbct, ct = sample_pair()
    _write(cbct, paths["cbct"])
    _write(ct, paths["ct"])
    if arguments.sample_only:
        written = {"cbct": paths["cbct"], "ct": paths["ct"]} | ({"export": _export(course)} if arguments.course else {})
        reporter.result(f"Wrote {' and '.join(map(str, written.values()))}", **written)
        return

    from cbct_correction.evaluation.measuring import measure
    from cbct_correction.evaluation.report.comparison_picture import save_comparison

    corrected = run_correction(cbct, load_model(), CorrectionOptions(), part_of(progress, 0.4, 0.8)).image
    _write(corrected, paths["corrected"])
    before, after = measure([cbct, corrected], ct)["mae"]
    titles = (f"Simulated CBCT: error {before:.0f} HU", f"Corrected: error {after:.0f} HU", "True CT")
    save_comparison(dict(zip(titles, (cbct, corrected, ct), strict=True)), picture)
    text = (
        "Mean absolute error in the body of a generated phantom (simulated scan):\n"
        f"  before {before:6.1f} HU\n  after  {after:6.1f} HU\nWrote {picture}"
    )
    if arguments.course:
        from cbct_correction.dose.course import recalculate_dose
        from cbct_correction.dose.files import PAGE

        progress(1, "Simulating a course")
        summary = recalculate_dose(_export(course), course, progress=part_of(reporter.progress, 0.3, 1))["summary"]
        text += f"\n\nA generated course, in which the phantom loses weight:\n  {summary}\nWrote {course / PAGE}"
    reporter.result(text, **paths, picture=picture)


def _export(course: Path) -> Path:
    """That of an earlier run is kept, so that its results are too."""
    from cbct_correction.dose.sample.torso_course import write_torso_course
    from cbct_correction.io.atomic import filling

    if not (folder := course / "export").exists():
        with filling(folder) as draft:
            write_torso_course(draft)
    return folder


def _write(image: sitk.Image, path: Path) -> None:
    from cbct_correction.io.writing import write_volume

    image.SetMetaData(_MARK, "generated phantom")
    write_volume(image, path)
