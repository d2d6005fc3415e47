"""NumPy files, read without pickle."""

import zipfile
from pathlib import Path

import numpy as np

from eigenleak.data.table import MAX_FILE_BYTES
from eigenleak.errors import InputError


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """By lower-case name. The one array of a .npy file has an empty name."""
    try:
        content = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(content, np.ndarray):
            size, arrays = content.nbytes, {"": content}
        else:
            size, arrays = sum(entry.file_size for entry in content.zip.infolist()), content
        if size > MAX_FILE_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_FILE_BYTES >> 30} GB for arrays.")
        return {name.lower(): np.array(arrays[name]) for name in arrays}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects. Save arrays of numbers or text with NumPy."
        ) from error


def pick(arrays: dict[str, np.ndarray], path: Path, *names: str) -> np.ndarray:
    """The array with the first of `names` that the file has."""
    if (name := next((name for name in names if name in arrays), None)) is None:
        raise InputError(f"{path} has no array called {' or '.join(f'`{name}`' for name in names if name)}.")
    return arrays[name]
