"""Render the HTML templates."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from eigenleak.reports import formats
from eigenleak.reports.images import data_uri


def render(template: str, /, **context: Any) -> str:
    """Fill a template from ``reports/templates``. Every value is escaped, and an undefined name is an error.

    A page extends ``base.html`` and fills the blocks ``title`` and ``content``. It has the filters ``number``,
    ``rate``, ``whole``, ``p_value`` and ``data_uri``, and the test ``known``.
    """
    return _environment().get_template(template).render(context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("eigenleak.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=formats.number, rate=formats.rate, whole=formats.whole, p_value=formats.p_value, data_uri=data_uri
    )
    environment.tests["known"] = formats.known
    return environment
