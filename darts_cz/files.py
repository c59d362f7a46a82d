"""Writes a file whole or not at all."""

import os
import shutil
from pathlib import Path
from uuid import uuid4


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    if Path(path).exists() and not Path(path).is_file():
        Path(path).write_bytes(content)  # A pipe or a device must not be replaced.
        return
    target = Path(path).resolve()
    staged = target.with_name(f".{target.name}.{uuid4().hex[:8]}")
    try:
        if target.exists():
            staged.touch()
            shutil.copymode(target, staged)
        staged.write_bytes(content)
        staged.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        staged.unlink(missing_ok=True)
