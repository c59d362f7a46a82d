"""Writes a file whole or not at all."""

import os
from pathlib import Path
from uuid import uuid4


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(path).resolve()
    staged = target.with_name(f".{target.name}.{uuid4().hex[:8]}")
    try:
        staged.write_bytes(content)
        staged.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        staged.unlink(missing_ok=True)
