"""Times the Slicer module beside the command line and N4, in the application that SLICER names. Skips without it."""

import argparse
import json
import os
import tempfile
from contextlib import chdir
from pathlib import Path

import SimpleITK as sitk

from benchmarks.cases import SIZES, scan, truth
from benchmarks.dose import speed as dose
from benchmarks.timing import PROGRAM, cost
from cbct_correction.options import DEFAULT_MODEL
from support.application import UNAVAILABLE, WITH_MODULE, run_slicer

INSIDE = Path(__file__).with_name("inside_slicer.py").resolve()


STAGES = {
    "Apply, remove streaks": {"destreak": True},
    "Apply, guided": {"guided": True},
    "Apply, extended": {"guided": True, "extend": True},
}


def in_slicer(path, ct, export, cases, repeats):
    """In a new application, as the first use of each thing is the slowest."""
    facts = path.with_name("facts.json")
    with chdir(path.parent):  # Slicer leaves files in its working folder.
        run = run_slicer(
            *WITH_MODULE,
            "--python-script",
            INSIDE,
            "--",
            json.dumps([path, ct, export, cases, repeats, facts], default=str),
            timeout_s=7200,
        )
    if run.returncode:
        raise SystemExit(run.stdout + run.stderr)
    return json.loads(facts.read_text())


def command_seconds(path, ct, repeats, model="shading", destreak=False, guided=False, extend=False):
    flags = [f"--model={model}", *["--destreak"] * destreak, *[f"--planning-ct={ct}"] * guided, *["--extend"] * extend]
    command = [*PROGRAM, "correct", path, path.with_name("out.nrrd"), *flags]
    return min(cost(command)[0] for _ in range(repeats))


def compare(source, folder, models, repeats):
    """`source` is an image file, or the size of a generated scan, which comes with its planning CT."""
    path, ct, export = folder / "cbct.nrrd", None, None
    sitk.WriteImage(image := sitk.ReadImage(source) if isinstance(source, Path) else scan(*source), path)
    print("x".join(map(str, image.GetSize())))
    cases = {f"Apply {model}": {"model": model} for model in models}
    if not isinstance(source, Path):
        sitk.WriteImage(truth(*source), ct := folder / "ct.nrrd")
        cases |= STAGES
    if source == (512, 93):
        dose.add_scan(dose.written_export(export := folder / "export"), day=1)
    n4_seconds = cost([Path(__file__).with_name("peers.py"), path, folder / "n4.nrrd"])[0]
    print(f"  {'N4':24}{n4_seconds:7.2f} s")
    for name, runs in in_slicer(path, ct, export, cases, repeats).items():
        alone = f"   command line {command_seconds(path, ct, repeats, **cases[name]):.2f} s" if name in cases else ""
        show(name, runs, alone)


def show(name, runs, beside=""):
    seconds, block, own = min(run[0] for run in runs), max(run[1] for run in runs), max(run[2] for run in runs)
    print(f"  {name:24}{seconds:7.2f} s{1000 * block:7.0f} ms{1000 * own:7.0f} ms{beside}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    widths = [size for size, _ in SIZES]
    parser.add_argument("--sizes", type=int, nargs="*", choices=widths, default=widths, help="slice widths")
    parser.add_argument("--scans", type=Path, nargs="+", default=[], help="image files to time as well")
    parser.add_argument("--models", nargs="+", default=[DEFAULT_MODEL])
    parser.add_argument("--repeats", type=int, default=2, help="the best time and the longest block are shown")
    arguments = parser.parse_args()
    if UNAVAILABLE:
        print(f"Skipped: {UNAVAILABLE}")
        return
    print(f"{os.cpu_count()} cores. Columns: time, longest block of the window, most CPU that it spent in one block")
    for source in [*(size for size in SIZES if size[0] in arguments.sizes), *arguments.scans]:
        with tempfile.TemporaryDirectory() as folder:
            compare(source, Path(folder), arguments.models, arguments.repeats)


if __name__ == "__main__":
    main()
