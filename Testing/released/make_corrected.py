"""Writes corrected.tar.xz: a tiny generated scan, and what release 0.2.0 made of it in each way and format.

Run it with that release's package and Testing folder on PYTHONPATH.
"""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import SimpleITK as sitk

from cbct_correction.cli.main import main
from support.dicom import cbct_slices, save
from support.guiding import cbct, patient, planning_ct

WAYS = {"plain": [], "guided": ["--planning-ct", "../ct.nrrd"], "extended": ["--planning-ct", "../ct.nrrd", "--extend"]}

if __name__ == "__main__":
    archive = Path(__file__).resolve().with_name("corrected")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        sitk.WriteImage(planning_ct()[:, :, 3:21], "ct.nrrd")
        hu = sitk.GetArrayFromImage(cbct(patient(), field_mm=100))[5:19, 6:66, 12:76]
        hu = hu // 50 * 50  # which packs well
        save(cbct_slices(hu, (3, 3, 3)), Path("kept/scan"))
        with chdir("kept"):
            for way, flags in WAYS.items():
                for extension in (".nrrd", ".nii.gz", ""):
                    assert main(["correct", "scan", way + extension, "--allow-truncated", *flags]) == 0
        shutil.make_archive(str(archive), "xztar", "kept")
