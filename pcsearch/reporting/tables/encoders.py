"""The listed encoders, as JSON and as a table."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from pcsearch.models.encoders import ENCODERS
from pcsearch.reporting.tables.text_table import TextTable


def encoder_rows() -> list[dict[str, Any]]:
    return [
        {
            "name": encoder.name,
            "parameters": encoder.million_parameters * 10**6,
            "licence": encoder.licence,
            "non_commercial": encoder.non_commercial,
            "may_be_passed_on": encoder.may_be_passed_on,
            "gated": encoder.gated,
            "size": encoder.size,
            "microns_per_pixel": encoder.microns_per_pixel,
            "embedding": "class token" + (" and patch mean" if encoder.with_patch_mean else ""),
            "real_weights_run": encoder.real_weights_run,
            "page": encoder.page,
        }
        for encoder in ENCODERS
    ]


def encoders_table() -> Iterator[RenderableType]:
    rows = [
        [
            encoder.name,
            f"{encoder.million_parameters:,} M",
            encoder.licence + (", research only" if encoder.research_only else ""),
            "yes" if encoder.gated else "no",
            str(encoder.size),
            f"{encoder.microns_per_pixel:g}",
            "yes" if encoder.real_weights_run else "no",
        ]
        for encoder in ENCODERS
    ]
    notes = [
        "Gated: its makers must grant you access first. Pixels and µm a pixel are what it expects.",
        "Run: whether pcsearch has been tried with its real weights, beyond a model of its layout.",
    ]
    headings = ["Name", ">Parameters", "Licence", "Gated", ">Pixels", ">µm", "Run"]
    return TextTable(headings, rows, notes).for_terminal()
