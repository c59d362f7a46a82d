"""Writes files whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write in place of `path`, which is replaced only if the block succeeds.

    Files that are written beside it, such as a model's weights, move with it.
    """
    given = Path(path)
    if given.exists() and not given.is_file():
        yield given  # A pipe or a device must not be replaced.
        return
    try:
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=given.resolve().parent) as folder:
            yield Path(folder, given.name)
            for file in sorted(Path(folder).iterdir(), reverse=True):
                target = given.with_name(file.name).resolve()
                if target.exists():
                    shutil.copymode(target, file)
                shutil.move(file, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    with staged(path) as file:
        file.write_bytes(content)
