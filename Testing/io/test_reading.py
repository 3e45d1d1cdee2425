import bz2
import gzip
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import cbct_correction
from cbct_correction.io.formats import detached_data
from cbct_correction.io.reading import read_volume
from support.dicom import grid


def written(image, path, compressed=False):
    sitk.WriteImage(image, str(path), compressed)
    return path


@pytest.mark.parametrize("compressed", [False, True])
def test_every_format_gives_its_values_and_grid(image, extension, compressed, tmp_path):
    volume = read_volume(written(image, tmp_path / f"scan{extension}", compressed))
    assert volume.source is None
    assert sitk.Hash(volume.image) == sitk.Hash(image)
    assert grid(volume.image) == pytest.approx(grid(image), abs=1e-5)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_file_cut_anywhere_is_refused(image, extension, compressed, tmp_path, refusal):
    path = written(image, tmp_path / f"scan{extension}", compressed)
    data = detached_data(path) or path
    whole = data.read_bytes()
    for length in (3, 100, 300, 400, len(whole) // 2, len(whole) - 20):
        data.write_bytes(whole[:length])
        assert "cut short" in refusal(path)


@pytest.mark.parametrize("extension", [".nrrd", ".nii.gz", ".mha"])
def test_damage_inside_compressed_voxels_is_refused(image, extension, tmp_path, refusal):
    path = written(image, tmp_path / f"scan{extension}", compressed=True)
    whole = path.read_bytes()
    path.write_bytes(whole[:2000] + bytes(50) + whole[2050:])
    assert "damaged" in refusal(path)


def test_a_cut_nifti_is_refused_even_if_compressed_afterwards(image, tmp_path, refusal):
    path = tmp_path / "cut.nii.gz"
    path.write_bytes(gzip.compress(written(image, tmp_path / "scan.nii").read_bytes()[:-2]))
    assert "cut short" in refusal(path)


def test_a_compressed_nifti_is_not_confused_with_its_plain_namesake(image, tmp_path):
    written(image + 1, tmp_path / "scan.nii")
    assert sitk.Hash(read_volume(written(image, tmp_path / "scan.nii.gz")).image) == sitk.Hash(image)


def test_scaled_nifti_integers_are_rescaled(image, tmp_path):
    path = written(image, tmp_path / "scan.nii")
    content = bytearray(path.read_bytes())
    struct.pack_into("<ff", content, 112, 0.5, -1000)
    path.write_bytes(content)
    assert read_volume(path).image[1, 2, 3] == image[1, 2, 3] * 0.5 - 1000


@pytest.mark.parametrize("extension", [".nii", ".nii.gz"])
def test_nan_in_nifti_does_not_become_water(image, extension, tmp_path):
    image = sitk.Cast(image, sitk.sitkFloat32)
    image[1, 2, 3] = np.nan
    read = read_volume(written(image, tmp_path / f"scan{extension}")).image
    assert np.array_equal(sitk.GetArrayViewFromImage(read), sitk.GetArrayViewFromImage(image), equal_nan=True)


def test_gzip_in_several_streams_is_read(image, tmp_path):
    content = written(image, tmp_path / "scan.nii").read_bytes()
    (tmp_path / "parts.nii.gz").write_bytes(gzip.compress(content[:1000]) + gzip.compress(content[1000:]))
    assert sitk.Hash(read_volume(tmp_path / "parts.nii.gz").image) == sitk.Hash(image)


def test_compressed_big_endian_voxels_are_read(tmp_path):
    header = b"NRRD0004\ntype: short\ndimension: 3\nsizes: 2 2 2\nspacings: 1 1 1\nendian: big\nencoding: gz\n\n"
    (tmp_path / "scan.nrrd").write_bytes(header + gzip.compress(np.arange(-4, 4).astype(">i2").tobytes()))
    assert list(read_volume(tmp_path / "scan.nrrd").image) == list(range(-4, 4))


def sheared(image, path, degrees):
    axes = np.reshape(image.GetDirection(), (3, 3))
    axes[0, 2] = np.tan(np.radians(degrees))
    if path.suffix != ".nii":
        image.SetDirection((axes / np.linalg.norm(axes, axis=0)).ravel())
        return written(image, path)
    content = bytearray(written(image, path).read_bytes())
    struct.pack_into("<h", content, 252, 0)  # no qform
    struct.pack_into("<f", content, 288, -axes[0, 2] * image.GetSpacing()[2])
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("extension", [".nii", ".nrrd", ".mha"])
def test_a_slight_skew_is_read_and_a_shear_is_named(image, extension, tmp_path, refusal):
    read = read_volume(sheared(sitk.Image(image), tmp_path / f"slight{extension}", 0.2)).image
    assert grid(read) == pytest.approx(grid(image), abs=0.004)
    assert "sheared by 12.0 degrees" in refusal(sheared(image, tmp_path / f"tilted{extension}", 12))


def test_an_encoding_that_cannot_be_read_is_named(tmp_path, refusal):
    header = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nspacings: 1 1 1\nencoding: bzip2\n\n"
    (tmp_path / "scan.nrrd").write_bytes(header + bz2.compress(bytes(range(8))))
    assert "bzip2 compression" in refusal(tmp_path / "scan.nrrd")
    (tmp_path / "scan.nii.gz").write_bytes(gzip.compress(struct.pack("<i8s", 540, b"n+2\0\r\n\x1a\n") + bytes(600)))
    assert "NIfTI-2" in refusal(tmp_path / "scan.nii.gz")


def test_the_command_line_hides_what_itk_prints_about_a_damaged_file(tmp_path):
    (tmp_path / "scan.mha").write_text("Obj")
    command = [sys.executable, "-m", "cbct_correction", "correct", tmp_path / "scan.mha", tmp_path / "out.nrrd"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(cbct_correction.__file__).parents[1])
    (line,) = done.stderr.splitlines()
    assert "header is cut short" in line
    assert (done.returncode, done.stdout) == (1, "")


def test_a_single_time_point_is_a_volume(image, extension, tmp_path):
    read = read_volume(written(sitk.JoinSeries([image]), tmp_path / f"scan{extension}")).image
    assert sitk.Hash(read) == sitk.Hash(image)
    assert grid(read) == pytest.approx(grid(image), abs=1e-5)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda image: sitk.JoinSeries([image, image]), "4D"),
        (lambda image: sitk.Compose([sitk.Cast(image, sitk.sitkUInt8)] * 3), "colour"),
        (lambda image: image[:, :, 0], "2D"),
        (lambda image: image[:, :, :1], "2D"),
        (lambda image: image * 0, "empty"),
    ],
)
def test_what_is_no_ct_volume_is_refused(image, extension, spoil, cause, tmp_path, refusal):
    assert cause in refusal(written(spoil(image), tmp_path / f"scan{extension}"))


@pytest.mark.parametrize(
    ("size", "spacing", "cause"),
    [
        ("30000 30000 30000", "0.05 0.05 0.05", "too large"),
        ("2 2 2", "1 1 1e9", "spacing"),
        ("2 2 2", "1 0 1", "spacing|header"),
        ("2 2 2", "1 inf 1", "spacing|header"),
        ("2 2 2", "1 nan 1", "spacing|header"),
        ("2 2 0", "1 1 1", "empty|header"),
    ],
)
@pytest.mark.parametrize("extension", [".nrrd", ".mha"])
def test_an_absurd_header_is_refused(size, spacing, cause, extension, tmp_path, refusal):
    header = {
        ".nrrd": f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: {size}\nspacings: {spacing}\nencoding: raw\n\n",
        ".mha": f"NDims = 3\nDimSize = {size}\nElementSpacing = {spacing}\nElementType = MET_UCHAR\n"
        "ElementDataFile = LOCAL\n",
    }
    path = tmp_path / f"scan{extension}"
    path.write_bytes(header[extension].encode() + bytes(range(8)))
    message = refusal(path)
    assert any(word in message for word in cause.split("|"))


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("scan.nrrd", b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\n\n"),
        ("scan.mha", b"NDims = 3\nDimSize = 2 2 2\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"),
    ],
)
def test_a_header_without_a_spacing_is_not_taken_for_1_mm(name, header, tmp_path, refusal):
    (tmp_path / name).write_bytes(header + bytes(range(8)))
    assert "no voxel spacing" in refusal(tmp_path / name)


@pytest.mark.parametrize("spacing", [0, np.nan, np.inf])
def test_a_nifti_with_no_usable_spacing_is_refused(image, spacing, tmp_path, refusal):
    path = written(image, tmp_path / "scan.nii")
    content = bytearray(path.read_bytes())
    struct.pack_into("<f", content, 84, spacing)
    struct.pack_into("<hh", content, 252, 1, 0)
    path.write_bytes(content)
    assert "spacing" in refusal(path)


def test_missing_empty_and_foreign_files_are_refused(extension, tmp_path, refusal):
    path = tmp_path / f"scan{extension}"
    assert "does not exist" in refusal(path)
    path.touch()
    assert "empty" in refusal(path)
    path.write_bytes(np.random.default_rng(0).bytes(5000))
    assert "header" in refusal(path)
    assert ".nii.gz" in refusal(path.rename(tmp_path / "scan.png"))


@pytest.mark.parametrize("extension", [".nhdr", ".mhd"])
def test_a_header_without_its_data_file_is_refused(image, extension, tmp_path, refusal):
    path = written(image, tmp_path / f"scan{extension}")
    detached_data(path).unlink()
    assert "data file" in refusal(path)


def test_reading_an_image_file_imports_neither_pydicom_nor_torch(image, tmp_path):
    code = (
        "import sys, cbct_correction as c; c.read_volume(sys.argv[1]); assert not {'pydicom', 'torch'} & {*sys.modules}"
    )
    command = [sys.executable, "-c", code, written(image, tmp_path / "scan.nrrd")]
    subprocess.run(command, check=True, cwd=Path(cbct_correction.__file__).parents[1])


def test_a_nifti_in_metres_is_read_in_millimetres(image, tmp_path):
    content = bytearray(written(image, tmp_path / "scan.nii").read_bytes())
    for offset, count in ((80, 3), (268, 15)):  # the spacing; the origin and the affine matrix
        np.frombuffer(content, "<f4", count, offset)[:] /= 1000
    content[123] = 1
    (tmp_path / "scan.nii").write_bytes(content)
    assert read_volume(tmp_path / "scan.nii").image.GetSpacing() == pytest.approx(image.GetSpacing())
