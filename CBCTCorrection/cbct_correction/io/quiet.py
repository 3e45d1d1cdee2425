"""Keeps the image libraries' own messages off the terminal."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_LOCK = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """Discard Python warnings, which can quote patient data, and all that is printed in the block.

    MetaIO, niftilib and the JPEG codecs print from C and ignore ITK's switch for warnings, so this redirects the
    descriptors of the whole process. The lock stops two threads from restoring them in the wrong order.
    """
    with _LOCK, warnings.catch_warnings(action="ignore"), Path(os.devnull).open("wb") as sink, ExitStack() as undo:
        for descriptor in (1, 2):
            with suppress(OSError):  # A windowed program may have no such descriptor.
                saved = os.dup(descriptor)
                undo.callback(os.close, saved)
                undo.callback(os.dup2, saved, descriptor)
                os.dup2(sink.fileno(), descriptor)
        yield
