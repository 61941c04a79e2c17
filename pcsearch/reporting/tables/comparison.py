"""Configs and baselines side by side, outside a study."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from pcsearch.config.candidate import Candidate
from pcsearch.data.cohort import SYNTHETIC_NOTICE, Cohort
from pcsearch.data.source import Data
from pcsearch.evaluation.metrics import metric_name, no_skill_f1
from pcsearch.evaluation.scores import Scores
from pcsearch.reporting.tables.papers import (
    NO_PATIENT_IDS,
    PaperRow,
    paper_table,
    percent,
    published_cell,
)
from pcsearch.reporting.tables.text_table import TextTable
from pcsearch.search.baselines import PAPERS, all_baselines


class Comparison:
    def __init__(self, cohort: Cohort, data: Data, protocol: str, repeats: int | None) -> None:
        self._cohort, self._data = cohort, data
        self._protocol = protocol
        self._repeats = repeats
        self._floor = no_skill_f1([cohort.samples.labels], positive=cohort.positive_index)
        self._rows: list[PaperRow] = []

    def add(self, name: str, candidate: Candidate, scores: Scores) -> None:
        baseline = all_baselines().get(name)
        self._rows.append(
            PaperRow(
                name,
                Scores(scores, self._cohort.classes),
                pretrained=candidate.pretrained is not None,
                shortened=baseline.is_shortened(candidate) if baseline else False,
                published=baseline.published if baseline else {},
            )
        )

    def summaries(self) -> list[dict[str, Any]]:
        return [
            {
                **row.scores.summary(),
                "name": row.name,
                "metric": metric_name(self._cohort.positive),
                "class_means": self._cohort.positive is None,
                "patient_ids": "patient" in self._cohort.roles,
                "where": self._data.where,
                "protocol": self._protocol,
                "repeats": self._repeats,
                "repeat_f1": row.scores.repeat_f1(self._repeats) if self._repeats else None,
                "no_skill_f1": self._floor,
                "pretrained": row.pretrained,
                "shortened": row.shortened,
                "synthetic": self._cohort.synthetic,
            }
            for row in self._rows
        ]

    def tables(self) -> Iterator[RenderableType]:
        where = "".join(f"{condition}: " for condition in self._data.conditions())
        splits = "nine hold-outs" if self._protocol == "holdout" else "the folds"
        yield f"{where}{self._cohort}"
        if self._cohort.synthetic:
            yield SYNTHETIC_NOTICE
        if self._repeats:
            splits += f", drawn afresh and trained with a new seed {self._repeats} times"
        yield (
            f"Percent, as mean (sd) over {splits}. Metric: {metric_name(self._cohort.positive)}. "
            f"One fixed answer scores {100 * self._floor:.1f}."
        )
        if "patient" not in self._cohort.roles:
            yield NO_PATIENT_IDS
        yield from paper_table(self._rows, by_class=self._cohort.positive is None).for_terminal()
        if self._repeats:
            for row in self._rows:
                each = ", ".join(map(percent, row.scores.repeat_f1(self._repeats)))
                yield f"{row.name}, mean F1 of each repeat: {each}"


def catalogue() -> list[dict[str, Any]]:
    from pcsearch.models.cost import parameter_count

    return [
        {
            "name": baseline.name,
            "source": PAPERS[baseline.year],
            "parameters": parameter_count(baseline.recipe, 2),
            "published_f1": baseline.published,
            "default_at_quick_effort": baseline.cheap,
        }
        for baseline in all_baselines().values()
    ]


def catalogue_table() -> Iterator[RenderableType]:
    rows = [
        [
            row["name"],
            row["source"],
            f"{row['parameters']:,}",
            published_cell(row["published_f1"]),
            "yes" if row["default_at_quick_effort"] else "no",
        ]
        for row in catalogue()
    ]
    headings = ["Name", "Source", ">Parameters", ">Published F1", "Default on a CPU"]
    note = "Parameters are for two classes. Published F1 is on PCPAm at 40x / 100x / both."
    return TextTable(headings, rows, [note]).for_terminal()
