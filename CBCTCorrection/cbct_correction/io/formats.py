"""The image file formats: their extensions, and where a text header says the voxels are."""

import re
from pathlib import Path

from cbct_correction.errors import CBCTError

IMAGE_IO = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}
DETACHED = (".nhdr", ".mhd")
"""Headers whose voxels lie in a file of their own."""
EXTENSIONS = ", ".join(IMAGE_IO)
_MAX_HEADER_BYTES = 1 << 22


def image_extension(path: Path) -> str | None:
    """The image extension of `path` in lower case, or None if it has none."""
    return next((extension for extension in IMAGE_IO if path.name.lower().endswith(extension)), None)


def folder_of(path: Path) -> Path:
    """`path`, unless it is a DICOMDIR, which stands for the folder whose files it lists."""
    return path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path


def text_header(path: Path) -> tuple[dict[str, str], int]:
    """The fields of an NRRD or MetaImage header, with keys in lower case and unspaced, and its length in bytes."""
    fields: dict[str, str] = {}
    with path.open("rb") as stream:
        is_nrrd = stream.peek(4).startswith(b"NRRD")
        while stream.tell() < _MAX_HEADER_BYTES and (line := stream.readline(_MAX_HEADER_BYTES)):
            text = line.decode(errors="surrogateescape").strip()
            key, _, value = text.partition(": " if is_nrrd else "=")
            fields[key.replace(" ", "").lower()] = value.strip()
            if (is_nrrd and not text) or "elementdatafile" in fields:
                break
        return fields, stream.tell()


def data_file_field(fields: dict[str, str]) -> str:
    """Where a header says that its voxels are. LOCAL means that they follow it."""
    return fields.get("datafile") or fields.get("elementdatafile", "LOCAL")


def detached_data(path: Path) -> Path | None:
    """The file that holds the voxels of the header `path`, if that is one other file."""
    if IMAGE_IO.get(image_extension(path) or "") not in ("NrrdImageIO", "MetaImageIO"):
        return None
    name = data_file_field(text_header(path)[0])
    one_file_per_slice = re.match(r"LIST\b|.*%\d*d", name)
    return None if name.upper() == "LOCAL" or one_file_per_slice else path.parent / name


def output_extension(output: Path) -> str:
    """The image extension of `output`. Raises `CBCTError` if no image can be written under that name."""
    extension = image_extension(output)
    if not extension:
        raise CBCTError(f"Cannot write '{output}': the name must end in an image extension ({EXTENSIONS}).")
    if extension in DETACHED and "%" in output.name:
        raise CBCTError(f"Cannot write '{output}': in a {extension} header, a % in the name means a list of files.")
    return extension


def mask_beside(volume: Path) -> Path:
    """Where an extended volume keeps its mask of borrowed voxels."""
    stem_length = len(volume.name) - len(image_extension(volume) or "")
    return volume.with_name(f"{volume.name[:stem_length]}-borrowed{volume.name[stem_length:]}")
