"""What every page shares: a frame, tables and plots. A page is one file, and works offline."""

import base64
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from pcsearch.files import replacing
from pcsearch.reporting.tables.text_table import Format, TextTable

_DOWNLOADS: dict[Format, tuple[str, str]] = {
    "csv": ("CSV", "csv"),
    "markdown": ("Markdown", "md"),
    "latex": ("LaTeX", "tex"),
}


def write_page(output: Path, template: str, **values: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["downloads"] = _downloads
    page = pages.get_template(template).render(plotly=get_plotlyjs(), **values)
    with replacing(output) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _downloads(table: TextTable) -> list[tuple[str, str, str]]:
    return [
        (title, ending, base64.b64encode(table.as_text(kind).encode()).decode())
        for kind, (title, ending) in _DOWNLOADS.items()
    ]
