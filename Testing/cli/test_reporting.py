import os
import subprocess
import sys
from pathlib import Path

import pytest

import cbct_correction

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX pipes and /dev/full")


def run_into(stdout, arguments):
    command = [sys.executable, "-E", "-m", "cbct_correction", *arguments.split()]  # -E: buffered, as users have it
    folder = Path(cbct_correction.__file__).parents[1]
    done = subprocess.run(command, cwd=folder, stdout=stdout, stderr=subprocess.PIPE, text=True)
    return done.returncode, done.stderr


@pytest.mark.parametrize("arguments", ["models", "models shading", "train --help"])
def test_a_reader_that_has_left_is_no_failure(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        assert run_into(pipe, arguments) == (0, "")


def test_a_result_that_a_full_disk_loses_is_one_error():
    with Path("/dev/full").open("wb") as full:
        assert run_into(full, "models") == (1, "error: Cannot write the output: No space left on device.\n")
