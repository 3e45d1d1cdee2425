from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction.io.checksums import fingerprint
from cbct_correction.io.image_files import read_record
from cbct_correction.io.reading import read_volume
from cbct_correction.io.record import Record
from cbct_correction.io.writing import write_volume

PLAIN = Record("shading", "c0ffee", False, "0" * 8, "1" * 8)


def noise(seed):
    return sitk.GetImageFromArray(np.random.default_rng(seed).integers(-1000, 900, (6, 9, 11), np.int16))


@pytest.mark.parametrize("extension", [".nrrd", ".mha", ".nii.gz"])
@pytest.mark.parametrize("flags", [False, True])
def test_every_format_remembers_a_cut_body_the_guide_and_destreaking(tmp_path, extension, flags):
    image, path = noise(0), tmp_path / f"result{extension}"
    assert Record.of(image) is None
    marked = Record(truncated=flags, destreaked=flags, guide=fingerprint(noise(1)) * flags)
    whole = replace(marked, model="Klinik Süd", checksum="1" * 8, input_offset_hu=1000, notes=("A: 5%.", "b = c"))
    whole.store_on(image)
    write_volume(image, path)
    assert Record.of(read_volume(path).image) == read_record(path) == (marked if ".nii" in extension else whole)


def test_a_ct_is_known_again_in_any_type_orientation_position_and_padding():
    ct = noise(1)
    moved = sitk.DICOMOrient(ct, "SRA")
    moved.SetOrigin((40, -7, 3))
    copies = (moved, sitk.Cast(ct, sitk.sitkFloat32), sitk.Cast(ct + 1000, sitk.sitkUInt16))
    padded = sitk.ConstantPad(ct, (2, 2, 0), (2, 2, 0), -3024)
    assert {fingerprint(copy) for copy in (*copies, padded)} == {fingerprint(ct)}


def test_a_record_with_only_its_first_five_entries_loads():
    image = noise(0)
    entries = {"model": "shading", "model_sha256": "c0ffee", "truncated": "false"}
    for name, value in {**entries, "scan_checksum": "0" * 8, "checksum": "1" * 8}.items():
        image.SetMetaData(f"cbct_correction_{name}", value)
    assert Record.of(image) == PLAIN
