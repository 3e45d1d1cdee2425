"""Keeps the libraries' own messages away from the user. Standard library only."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_IGNORE_PYDICOM = ("ignore", None, Warning, re.compile(r"pydicom\b"), 0)


@contextmanager
def quietly() -> Iterator[None]:
    """Drops pydicom's warnings and log entries, which quote the values they object to, such as a patient's name."""

    def drop(entry: logging.LogRecord) -> bool:
        return False

    # Each call adds and removes its own entries. warnings.catch_warnings would undo those of another thread.
    filters: Any = warnings.filters
    filters.insert(0, _IGNORE_PYDICOM)
    logging.getLogger("pydicom").addFilter(drop)
    try:
        yield
    finally:
        logging.getLogger("pydicom").removeFilter(drop)
        if _IGNORE_PYDICOM in filters:
            filters.remove(_IGNORE_PYDICOM)


def discard_native_output() -> None:
    """From now on, only Python writes to this process's output. For the command line, which owns its process.

    ITK's readers and the JPEG codecs complain about a damaged file from C, and have no switch to stop that.
    """
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        stream = getattr(sys, name)
        if stream is None or stream is not getattr(sys, f"__{name}__"):  # A host program has taken it over.
            continue
        stream.flush()
        setattr(sys, name, os.fdopen(os.dup(descriptor), "w", 1, stream.encoding, stream.errors))
        with Path(os.devnull).open("wb") as sink:
            os.dup2(sink.fileno(), descriptor)
