"""The command line. It imports only the standard library until a command runs, so that --help is instant."""

import argparse
import gc
import io
import signal
import sys
from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from cbct_correction import __version__
from cbct_correction.cli.reporting import ChildReporter, Reporter, TerminalReporter
from cbct_correction.errors import CBCTError, cause_of, debugging
from cbct_correction.options import (
    DEFAULT_MODEL,
    BatchOptions,
    CorrectionOptions,
    EquipmentOptions,
    MeasureOptions,
    Options,
    PretrainOptions,
    Tolerances,
    TrainOptions,
    flag,
)


def run() -> NoReturn:
    """The entry point of the process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a killed job removes its unfinished files
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every console can spell every name
    gc.set_threshold(100_000)  # at the default, collections take a sixth of the time to import torch
    code = main(sys.argv[1:])
    gc.freeze()  # spares the exit a last search through all of torch's objects
    sys.exit(code)


def main(argv: Sequence[str]) -> int:
    """Runs one command and returns its exit code: 0, 1 (input refused or work failed), 2 (usage) or 130 (stopped)."""
    try:
        arguments = _parse(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    reporter: Reporter = ChildReporter() if arguments.child else TerminalReporter()
    try:
        import_module(f"cbct_correction.cli.{arguments.command}").run(arguments, reporter)
    except KeyboardInterrupt:
        reporter.error("Stopped.")
        return 128 + signal.SIGINT
    except Exception as error:
        if debugging():
            raise
        reporter.error(cause_of(error))
        return 1
    return 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="cbct-correction",
        description="Correct radiotherapy cone-beam CT to planning-CT values. For research; not a medical device.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    _add_correcting(
        command("correct", "Correct one scan."),
        command("batch", "Correct every CBCT under a folder. Run it again to resume."),
        command("export", "Write a volume that was corrected earlier as DICOM."),
    )
    _add_measure(command("measure", "Measure image quality, with or without a planning CT."))

    demo = command("demo", "Simulate a scan of a generated phantom, correct it and draw the result.")
    demo.add_argument("outdir", metavar="OUTDIR", type=_path, nargs="?", default="demo", help="(default: demo)")
    demo.add_argument("--sample-only", action="store_true", help="Only write the phantom and its scan.")

    models = command("models", "List the bundled models, or show one model's card.")
    models.add_argument("model", metavar="NAME|FILE", nargs="?")

    train = command("train", "Train or fine-tune a network on pairs of CBCT and CT. Run it again to resume.")
    train.add_argument("pairs", metavar="PAIRS", type=_path, help="folder of CASE/cbct.*, CASE/ct.* and any mask.*")
    train.add_argument("run", metavar="RUN", type=_path, help="folder for checkpoints and model.safetensors")
    train.add_argument("--from", dest="start", metavar="MODEL", help="Fine-tune this. (default: shading, or --network)")
    train.add_argument("--config", metavar="FILE.toml", type=_path, help="Settings, which flags override.")
    _add_options(train, TrainOptions)

    pretrain = command("pretrain", "Train the default model from CTs alone. Run it again to resume.")
    pretrain.add_argument("cts", metavar="CTS", type=_path, help="folder of CTs with a manifest.csv")
    pretrain.add_argument("run", metavar="RUN", type=_path, help="folder for checkpoints and model.safetensors")
    _add_options(pretrain, PretrainOptions)

    arguments = parser.parse_args(argv)
    for name, kind in getattr(arguments, "option_sets", {}).items():
        try:
            setattr(arguments, name, kind(**{entry.name: getattr(arguments, entry.name) for entry in fields(kind)}))
        except CBCTError as error:
            commands.choices[arguments.command].error(str(error))
    return arguments


def _add_correcting(
    correct: argparse.ArgumentParser, batch: argparse.ArgumentParser, export: argparse.ArgumentParser
) -> None:
    correct.add_argument("input", metavar="INPUT", type=_path, help="NRRD, NIfTI or MHA file, or DICOM folder or zip")
    correct.add_argument("output", metavar="OUTPUT", type=_path, help="NRRD, NIfTI or MHA file, or new DICOM folder")
    correct.add_argument("--report", metavar="FILE.html", type=_path, help="Also write a report of what changed.")

    batch.add_argument("inputs", metavar="INPUTS", type=_path, help="folder to search, at any depth")
    batch.add_argument("outdir", metavar="OUTDIR", type=_path, help="folder for the results and their summary")
    batch.add_argument("--report", action="store_true", help="Also write a report beside each result.")
    _add_options(batch, BatchOptions, "scanners")

    export.add_argument("input", metavar="VOLUME", type=_path, help="NRRD or MHA file that correct wrote")
    export.add_argument("output", metavar="FOLDER", type=_path, help="new or empty folder")

    for corrects in (correct, batch):
        corrects.add_argument("--model", metavar="NAME|FILE", default=DEFAULT_MODEL, help="(default: %(default)s)")
        _add_options(corrects, CorrectionOptions)
    for single in (correct, export):
        single.add_argument("--series", help="Which DICOM series to read, where a folder holds several.")
        single.add_argument(
            "--source", metavar="DICOM", type=_path, required=single is export, help="An image file's DICOM series."
        )
        single.add_argument(
            "--patient-only", action="store_true", help="The source is another scan: take only its patient and study."
        )
    for writes in (correct, batch, export):
        writes.add_argument(
            "--allow-truncated", action="store_true", help="Write DICOM even if the field of view cuts the body."
        )
        _add_options(writes, EquipmentOptions, "equipment")


def _add_measure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", metavar="IMAGE", type=_path, nargs="+", help="the CBCT, then any corrections of it")
    add("--reference", metavar="CT", type=_path, help="The planning CT to compare with.")
    add("--register", action="store_true", help="Register the reference rigidly to the CBCT first.")
    add("--transform", metavar="FILE", type=_path, help="DICOM REG or ITK transform that aligns the reference.")
    add("--same-patient", action="store_true", help="Accept scans with different DICOM patient IDs.")
    add("--mask", metavar="FILE", help="Compare inside this, in place of --region.")
    add(
        "--rois",
        metavar="FILE",
        nargs="+",
        action="extend",
        default=[],
        help="Markups, point lists, segmentations, label maps, RTSTRUCT or templates, such as the bundled catphan504.",
    )
    add("--auto-rois", action="store_true", help="Place ROIs in uniform fat and muscle.")
    add(
        "--cnr",
        metavar=("FOREGROUND", "BACKGROUND"),
        nargs=2,
        action="append",
        default=[],
        help="ROI names or tissues; repeat it for more pairs. (default: muscle fat)",
    )
    add("--report", metavar="FILE.html", type=_path, help="Write a printable report.")
    add("--csv", metavar="FILE.csv", type=_path, help="Write the table.")
    add("--save-template", metavar="FILE.json", type=_path, help="Save the ROIs with their expected values.")
    add("--json", action="store_true", help="Print unrounded JSON in place of the table.")
    add("--name", action="append", help="What to call an IMAGE; once for each. (default: its file's name)")
    add("--series", help="Which DICOM series to read, where the first IMAGE holds several.")
    add("--reference-series", help="The same for the reference.")
    _add_options(parser, MeasureOptions)
    _add_options(parser, Tolerances, "tolerances")


def _add_options(parser: argparse.ArgumentParser, kind: type[Options], name: str = "options") -> None:
    """The parsed arguments get an instance of `kind` under `name`."""
    parser.set_defaults(option_sets={**(parser.get_default("option_sets") or {}), name: kind})
    for entry in fields(kind):
        parser.add_argument(
            flag(entry.name),
            type=entry.metadata["kind"],
            default=entry.default,
            # Not as choices, because argparse would name only the first wrong value.
            metavar="|".join(entry.metadata["choices"]) or None,
            help=entry.metadata["help"] + " (default: %(default)s)" * (entry.default not in ("", None)),
        )


def _path(text: str) -> Path:
    return Path(text).expanduser()
