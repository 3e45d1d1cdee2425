from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from cbct_correction.io.reading import read_volume
from cbct_correction.io.writing import write_volume
from cbct_correction.provenance import Record, fingerprint, guide_of, header_of, is_corrected
from support.scans import guided_by

PLAIN = Record("shading", "c0ffee", False, "0" * 8, "1" * 8)


def noise(seed):
    return sitk.GetImageFromArray(np.random.default_rng(seed).integers(-1000, 900, (6, 9, 11), np.int16))


@pytest.mark.parametrize("extension", [".nrrd", ".mha", ".nii.gz"])
@pytest.mark.parametrize("guided", [False, True])
def test_every_format_remembers_the_correction_and_its_guide(tmp_path, extension, guided):
    image, ct, path = noise(0), noise(1), tmp_path / f"result{extension}"
    assert not is_corrected(image)
    replace(PLAIN, guide=fingerprint(ct) * guided).store_on(image)
    write_volume(image, path)
    again = read_volume(path).image
    assert is_corrected(again) and is_corrected(header_of(path))
    assert guided_by(again, ct) == guided == bool(guide_of(header_of(path)))
    assert not guided_by(again, noise(2))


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
    assert Record.of(image) == PLAIN and is_corrected(image)
