"""Keeps each finished fit's result in a folder, so that a killed run resumes."""

import io
import os
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zipfile import BadZipFile

import numpy as np

from darts_cz.evaluation.scoring import Score
from darts_cz.files import write_atomically

IS_SCORE = "is a score"


class Cache:
    """One `.npz` file for each fit, named by its fingerprint, with its result's attributes."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise OSError(f"Cannot write to the cache folder {folder}: {error.strerror}.") from None

    def load(self, key: str) -> Any:
        path = self.folder / f"{key}.npz"
        if not path.exists():
            return None
        try:
            with np.load(io.BytesIO(path.read_bytes())) as stored:
                parts = {name: stored[name][()] for name in stored}
            is_score = parts.pop(IS_SCORE)
            return Score(**parts) if is_score else SimpleNamespace(**parts)
        except (BadZipFile, EOFError, KeyError, OSError, TypeError, ValueError):
            warnings.warn(f"{path} is damaged, so its fit runs again.", stacklevel=2)
            return None

    def save(self, key: str, result: Any) -> None:
        content = io.BytesIO()
        np.savez(content, **vars(result), **{IS_SCORE: isinstance(result, Score)})
        try:
            write_atomically(self.folder / f"{key}.npz", content.getvalue())
        except OSError as error:
            message = f"Cannot cache in {self.folder}: {error.strerror}. The run goes on without."
            warnings.warn(message, stacklevel=2)
