"""Write one output file."""

from pathlib import Path

from eigenleak.errors import InputError


def write_file(path: Path, content: bytes, suffix: str | None = None) -> None:
    """A `suffix` is insisted on, so that a slip among the arguments can't overwrite a model."""
    if suffix and path.suffix.lower() != suffix:
        raise InputError(f"{path} should end in {suffix}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    draft = path.with_name(f".{path.name}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
