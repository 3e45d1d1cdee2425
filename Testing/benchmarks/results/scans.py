"""The scans behind the results page. `simulate`'s own resuming keeps them from being made twice."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import SimpleITK as sitk

from benchmarks.accuracy import real, scorer
from cbct_correction.datasets.cases import Case
from cbct_correction.evaluation.metrics.agreement import agreement
from cbct_correction.options.simulation import SimulateOptions
from cbct_correction.simulation.rtk.simulating import Simulator
from cbct_correction.simulation.rtk.sources import find_cts
from support.scans import voxels
from support.shared_data import shared_data

CLINIC = "rossi-c-arm"


@dataclass(frozen=True)
class Simulated:
    folder: Path
    scanner: str
    subject: str

    def digest(self):
        return Case(self.folder).digest()

    def read(self, role):
        return sitk.ReadImage(Case(self.folder).file(role))

    def figures(self, image):
        figures = agreement(voxels(image), voxels(self.read("ct")), voxels(self.read("mask")) > 0)["all"]
        return {name: figures[name] for name in ("mae", "me", "psnr", "ssim")}


class RealAbdomen:
    """Stands where a `Simulated` scan can."""

    def __init__(self):
        self.read = cache(lambda role: real(f"abdomen-{role}").image)

    def digest(self):
        return "real-abdomen"

    def figures(self, image):
        return scorer()(self.read("cbct"), image, self.read("ct"))


@dataclass(frozen=True)
class ScanSet:
    folder: str
    split: str
    cts: dict
    """Their names, by scanner."""
    scans: int = 1

    def made_in(self, work):
        sources = {ct.place.stem: ct for ct in find_cts(shared_data("ct"), self.split)[0]}
        cases = []
        for scanner, names in self.cts.items():
            simulator = Simulator(work / self.folder, scanner, SimulateOptions(scans=self.scans))
            done = simulator.run([sources[name] for name in names])
            if done.failed:
                raise SystemExit(str(done.failed))
            cases += [Simulated(folder, scanner, ct.stem) for folder, ct in done.cts.items()]
        return cases


TEST = ScanSet(
    "rtk-test",
    "test",
    {
        "rossi-c-arm": ("pelvis_02", "pelvis_05"),
        "varian-full-fan": ("headneck_03", "headneck_10"),
        "varian-half-fan": ("pelvis_02", "thorax_09"),
        "elekta": ("abdomen_04", "pelvis_05"),
    },
)
FOREST = ScanSet(
    "rtk-train",
    "train",
    {
        "rossi-c-arm": ("pelvis_01", "pelvis_04"),
        "varian-full-fan": ("headneck_01", "headneck_02"),
        "varian-half-fan": ("pelvis_06", "thorax_01"),
        "elekta": ("abdomen_02", "pelvis_07"),
    },
)
CLINIC_TRAIN = ScanSet(
    "clinic-train", "train", {CLINIC: ("pelvis_01", "pelvis_04", "pelvis_06", "pelvis_07", "pelvis_08", "abdomen_02")}
)
CLINIC_TEST = ScanSet("clinic-test", "test", {CLINIC: ("pelvis_02", "pelvis_05", "abdomen_04")}, scans=2)
