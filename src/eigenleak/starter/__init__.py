"""Write a starter workspace from the templates beside this file."""

import json
import logging
import os
import re
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template

from eigenleak.config.schema import schema_files
from eigenleak.data.options import TableOptions
from eigenleak.data.summary import summarise
from eigenleak.data.table import read_columns, read_table
from eigenleak.errors import InputError
from eigenleak.reports.files import write_file

logger = logging.getLogger(__name__)

_DIGITS = """\
  source: digits   # for your own table: `source: table`, with `path` and `label`
label_noise: 0.1   # digits are easy; wrong labels give the models something to memorise. Remove it for your data"""


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _checked_label(table: Path, label: str | None) -> str:
    """A table that only needs another setting is accepted with a warning, since that setting goes in the new file."""
    try:
        if label is None:
            label = str(read_columns(table, TableOptions("-1")).label.name) or "-1"
            logger.warning("The label is taken to be the last column, %r. If it is another, change `label`.", label)
        for line in summarise(read_table(table, TableOptions(label))):
            logger.info("%s", line)
    except InputError as error:
        if not re.search(r"`(?!label`)\w+`", str(error)):
            raise InputError(str(error).replace("`label`", "--label")) from error
        logger.warning("Edit `dataset` in the new files, and check `label` there. %s", error)
    return label or "-1"


def init_workspace(
    folder: str | PathLike[str] = ".", *, table: str | PathLike[str] | None = None, label: str | None = None
) -> list[Path]:
    """Write a sweep, a search, an audit and a policy into `folder`, with their schemas, and return the files.

    The sweep reads `table`, whose `label` defaults to its last column, or else the digits. Nothing is overwritten.
    """
    folder, values = Path(folder), {"name": "digits", "dataset": _DIGITS}
    if table is not None:
        table = Path(table)
        keys = {"path": os.path.relpath(table.resolve(), folder.resolve()), "label": _checked_label(table, label)}
        lines = ["  source: table", *(f"  {key}: {_quoted(value)}" for key, value in keys.items())]
        lines.append("  # group: person_id   # if a person can have several rows")
        name = re.sub(r"\W+", "-", table.name.split(".")[0]).strip("-") or "table"
        values = {"name": _quoted(name), "dataset": "\n".join(lines)}
    elif label is not None:
        raise InputError("--label needs a table. Name it with --table.")
    templates = sorted((each for each in files(__name__).iterdir() if each.name.endswith(".yaml")), key=str)
    texts = {each.name: Template(each.read_text("utf-8")).safe_substitute(values) for each in templates}
    content = {folder / name: text.encode() for name, text in (texts | schema_files()).items()}
    if taken := [str(file) for file in content if os.path.lexists(file)]:
        raise InputError(f"Nothing was written, because these exist: {', '.join(taken)}. Name another folder.")
    for file, text in content.items():
        write_file(file, text)
    return list(content)
