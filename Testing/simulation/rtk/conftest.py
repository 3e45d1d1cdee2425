import pytest

from support.cone_beam import SMALL_SCANNER


@pytest.fixture
def scanner_file(tmp_path):
    path = tmp_path / "small.toml"
    path.write_text(SMALL_SCANNER)
    return path
