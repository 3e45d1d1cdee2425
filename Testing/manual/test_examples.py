"""Runs the manual's commands and Python snippets on tiny generated scans, in the order of each page."""

import re
import shlex
import shutil
import subprocess

import pytest
import SimpleITK as sitk

from cbct_correction import correct
from cbct_correction.cli.main import _parse, main
from support.bodies import image, rigid
from support.dicom import cbct_slices, ct_slices, save
from support.guiding import cbct, patient
from support.manual import PAGES, ROOT, code_blocks, name_of
from support.pairs import write_pairs
from support.phantoms import catphan, density_phantom
from support.scans import voxels

ONLY_PARSED = ("demo", "dose", "pretrain", "simulate")
"""They take too long here, and have tests of their own."""
SHORTENED = {"train": ["--steps", "1", "--batch-size", "1"]}
THROUGH_ANOTHER_PROGRAM = re.compile(r"(?:-m cbct_correction|headless\.py(?: --)?) (.*)")


def helical_slices(hu, spacing_mm, **attributes):
    return ct_slices(hu, spacing_mm, ScanOptions="HELICAL", **attributes)


def write_series(scan, folder, slices=cbct_slices):
    save(slices(voxels(scan).clip(min=-1000), scan.GetSpacing()[::-1], PatientID="ID-7731"), folder)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """A folder with every input that the examples name."""
    folder = tmp_path_factory.mktemp("clinic")
    scan, ct = cbct(patient()), image(patient())
    write_series(scan, folder / "cbct")
    write_series(ct, folder / "ct", helical_slices)
    for parent in ("courses", "studies"):
        for kind in ("cbct", "ct"):
            shutil.copytree(folder / kind, folder / parent / "patient" / kind)
    (folder / "demo").mkdir()
    for name, volume in {"cbct": scan, "ct": ct, "corrected": correct(scan)}.items():
        sitk.WriteImage(volume, folder / "demo" / f"{name}.nrrd")
    write_series(catphan(rigid()), folder / "catphan")
    write_series(density_phantom(rigid()), folder / "phantom-ct", helical_slices)
    write_series(density_phantom(rigid(), gain=0.9), folder / "phantom-cbct")
    write_pairs(folder / "pairs")
    return folder


def follow_line(line):
    program, *arguments = shlex.split(line, comments=True)
    if program == "cbct-correction" and arguments[0] not in ONLY_PARSED:
        assert main([*arguments, *SHORTENED.get(arguments[0], ())]) == 0, line
    elif program == "cbct-correction":
        assert _parse(arguments).command == arguments[0]
    elif command := THROUGH_ANOTHER_PROGRAM.search(line):
        assert _parse(shlex.split(command[1], comments=True)).command
    elif program == "make":
        assert subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, capture_output=True).returncode == 0, line
    else:
        assert "pip" in (program, *arguments), f"Nothing checks this line: {line}"


@pytest.mark.filterwarnings("ignore::cbct_correction.CBCTWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if {"sh", "python"} & dict(code_blocks(page)).keys()], ids=name_of
)
def test_the_examples_of_a_page_work(page, clinic, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(clinic, tmp_path / "clinic"))
    for language, code in code_blocks(page):
        if language == "sh":
            for line in filter(None, code.splitlines()):
                follow_line(line)
        elif language == "python":
            snippet = compile(code, name_of(page), "exec")
            if "CBCTCorrectionLogic" not in code:  # That needs the Slicer application.
                exec(snippet, {})
