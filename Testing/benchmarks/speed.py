"""Times every command and model, as a process and from Python, on simulated scans of three sizes: `make benchmark`."""

import argparse
import os
import shutil
import statistics
import tempfile
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path

import SimpleITK as sitk

import cbct_correction as api
from benchmarks.cases import SIZES, scan, truth
from benchmarks.timing import PROGRAM, cost, repeated, timed
from cbct_correction.models.catalog import bundled_models
from support.dicom import cbct_slices, save

FLOOR = "import sys, torch, SimpleITK as s; s.WriteImage(s.ReadImage(sys.argv[1]), sys.argv[2])"
PEERS = {"import torch, read, write": ["-c", FLOOR], "N4": [str(Path(__file__).with_name("peers.py").resolve())]}
FILES = "cbct.nrrd out/corrected.nrrd"
SIZELESS = {"--help": "--help", "models": "models", "demo": "demo out", "pretrain": "pretrain cts out --steps 10"}
"""They take no scan. The CT of `pretrain` is the smallest."""


def commands(cbct, ct):
    """Each row's command line and, where there is one, its Python call."""
    steps = api.TrainOptions(steps=10)
    return {
        **{
            f"correct {name}": (f"correct {FILES} --model {name}", partial(api.correct, cbct, api.load_model(name)))
            for name in bundled_models()
        },
        "correct DICOM": ("correct dicom/1 out", None),
        "destreak": (
            f"correct {FILES} --destreak",
            partial(api.correct, cbct, options=api.CorrectionOptions(destreak=True)),
        ),
        "guided": (f"correct {FILES} --planning-ct ct.nrrd", partial(api.correct, cbct, planning_ct=ct)),
        "extend": (f"correct {FILES} --planning-ct ct.nrrd --extend", partial(api.extend, cbct, ct)),
        "batch": ("batch dicom out", None),
        "export": ("export corrected.nrrd out --source dicom/1", None),
        "measure": ("measure cbct.nrrd --reference ct.nrrd", partial(api.measure, cbct, ct)),
        "prepare": ("prepare studies out/pairs", partial(api.prepare, "studies", "out/pairs")),
        "simulate": ("simulate cts out", partial(api.simulate, "cts", "out")),
        "train": ("train pairs/two out --steps 10", partial(api.train, "pairs/two", "out", steps)),
        "crossval": (
            "crossval pairs out --steps 1 --folds 2",
            lambda: api.cross_validate("pairs", "out", api.TrainOptions(steps=1), folding=api.CrossvalOptions(folds=2)),
        ),
    }


def lay_out(cbct, ct):
    """Every command's input, in the working folder. Each case has its own marked CT, or they would be one patient."""
    sitk.WriteImage(cbct, "cbct.nrrd")
    save(cbct_slices(sitk.GetArrayFromImage(cbct), cbct.GetSpacing()[::-1]), Path("dicom/1"))
    sitk.WriteImage(api.correct(api.read_volume("dicom/1").image), "corrected.nrrd")
    for number, case in enumerate(map(Path, ("pairs/two/1", "pairs/two/2", "pairs/3", "pairs/4"))):
        case.mkdir(parents=True)
        (case / "cbct.nrrd").hardlink_to("cbct.nrrd")
        ct[0, 0, 0] = number - 999
        sitk.WriteImage(ct, case / "ct.nrrd")
    for link in map(Path, ("ct.nrrd", "cts/ct.nrrd", "studies/1/ct.nrrd", "studies/1/cbct.nrrd")):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.hardlink_to(f"pairs/3/{link.name}")
    Path("cts/manifest.csv").write_text("file,site,split\nct.nrrd,torso,train\n")


def afresh(function, *arguments):
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    return function(*arguments)


def show(name, arguments, call=None):
    runs = repeated(partial(afresh, cost, arguments), patience_s=8)
    seconds, _, memory = map(statistics.median, zip(*runs, strict=True))
    from_python = f"{timed(afresh, call, patience_s=4)[0]:8.2f} s from Python" if call else ""
    print(f"  {name:28}{seconds:7.2f} s {memory:5.2f} GB{from_python}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="the beginnings of the rows to run (default: all)")
    parser.add_argument("--sizes", type=int, nargs="+", default=[size for size, _ in SIZES], help="slice widths")
    arguments = parser.parse_args()
    wanted = tuple(arguments.rows) or ""
    warnings.simplefilter("ignore", api.CBCTWarning)
    print(f"{os.cpu_count()} cores")
    for size, slices in (size for size in SIZES if size[0] in arguments.sizes):
        cbct, ct = scan(size, slices), truth(size, slices)
        rows = {name: ([*peer, *FILES.split()],) for name, peer in PEERS.items()}
        own = commands(cbct, ct) | {name: (line, None) for name, line in SIZELESS.items() if size == SIZES[0][0]}
        rows |= {name: ([*PROGRAM, *line.split()], call) for name, (line, call) in own.items()}
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            lay_out(cbct, ct)
            print(f"{size}x{size}x{slices}")
            for name, row in rows.items():
                if name.startswith(wanted):
                    show(name, *row)


if __name__ == "__main__":
    main()
