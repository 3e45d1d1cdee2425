"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cbct_correction.errors import CBCTError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the name of `path`, and move it there if the block succeeds.

    Files written beside the temporary path, such as the data of a detached header, move with it. Missing parent
    folders are created. After a failure nothing is left, and an earlier file at `path` is untouched.
    """
    path = Path(path).expanduser()
    new_folders: list[Path] = []
    try:
        new_folders = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        # A folder rather than a temporary file, which would keep its owner-only permissions.
        with TemporaryDirectory(prefix=".partial-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            files = [*(file for file in draft.parent.iterdir() if file != draft), draft]
            for file in files:
                with file.open("r+b") as stream:
                    os.fsync(stream.fileno())  # Network drives report a full disk only now.
            for file in files:
                file.replace(path.with_name(file.name))
    except OSError as error:
        raise CBCTError(f"Cannot write '{path}': {error.strerror or error}.") from error
    finally:
        for new_folder in new_folders:
            with suppress(OSError):
                new_folder.rmdir()  # Succeeds only if nothing was written.
