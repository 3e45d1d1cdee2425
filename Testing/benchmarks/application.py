"""Times the Slicer module beside the command line, in the application that SLICER names. Skips without it."""

import argparse
import json
import os
import tempfile
from contextlib import chdir
from pathlib import Path

import SimpleITK as sitk

from benchmarks.cases import SIZES, scan
from benchmarks.timing import cost
from cbct_correction.models.catalog import bundled_models
from support.application import UNAVAILABLE, WITH_MODULE, run_slicer

INSIDE = Path(__file__).with_name("inside_slicer.py").resolve()


def in_slicer(path, models, repeats):
    """In a new application, as the first use of each thing is the slowest."""
    facts = path.with_name("facts.json")
    with chdir(path.parent):  # Slicer leaves files in its working folder.
        run = run_slicer(
            *WITH_MODULE,
            "--python-script",
            INSIDE,
            "--",
            json.dumps([str(path), models, repeats, str(facts)]),
            timeout_s=7200,
        )
    if run.returncode:
        raise SystemExit(run.stdout + run.stderr)
    return json.loads(facts.read_text())


def show(name, runs, beside=""):
    seconds, block, own = min(run[0] for run in runs), max(run[1] for run in runs), max(run[2] for run in runs)
    print(f"  {name:24}{seconds:7.2f} s{1000 * block:7.0f} ms{1000 * own:7.0f} ms{beside}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    widths = [size for size, _ in SIZES]
    parser.add_argument("--sizes", type=int, nargs="*", choices=widths, default=widths, help="slice widths")
    parser.add_argument("--scans", type=Path, nargs="+", default=[], help="image files to time as well")
    parser.add_argument("--models", nargs="+", default=list(bundled_models()))
    parser.add_argument("--repeats", type=int, default=2, help="the best time and the longest block are shown")
    arguments = parser.parse_args()
    if UNAVAILABLE:
        print(f"Skipped: {UNAVAILABLE}")
        return
    print(f"{os.cpu_count()} cores. Columns: time, longest block of the window, most CPU that it spent in one block")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scan.nrrd")
        for source in [*(size for size in SIZES if size[0] in arguments.sizes), *arguments.scans]:
            image = sitk.ReadImage(source) if isinstance(source, Path) else scan(*source)
            sitk.WriteImage(image, path)
            print("x".join(map(str, image.GetSize())))
            facts = in_slicer(path, arguments.models, arguments.repeats)
            show("Open the module", [facts["open"]])
            for model in arguments.models:
                command = ["-m", "cbct_correction", "correct", path, f"{folder}/out.nrrd", f"--model={model}"]
                seconds = min(cost(command)[0] for _ in range(arguments.repeats))
                beside = f"   command line {seconds:.2f} s, under Slicer's Python {facts['alone'][model]:.2f} s"
                show(f"Apply {model}", facts["apply"][model], beside)
            show("Open the Measure tab", [facts["tab"]])
            show("Measure", [facts["measure"]])


if __name__ == "__main__":
    main()
