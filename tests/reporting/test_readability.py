import csv
import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from rich.console import Console

import pcsearch
from pcsearch.analysis.importances import importances
from pcsearch.data.problems import shortened, with_names
from pcsearch.errors import class_counts
from pcsearch.reporting.pages.report.methods import methods
from pcsearch.reporting.tables.estimate import differences_table
from pcsearch.reporting.tables.leaderboard import results_table, searched_table
from pcsearch.reporting.tables.text_table import TextTable
from pcsearch.reporting.wording.brief import LINES, brief
from pcsearch.reporting.wording.verdict import verdict


def papers_table(study):
    return results_table(study, study.trials(), pcsearch.estimate(study))


def with_classes(table):
    """With long names, and more rows than a page holds."""
    rows = [
        [
            "DenseNet-201+CLAHE+aug * (pre-trained)",
            "moderately differentiated adenocarcinoma",
            *row[1:],
        ]
        for row in table.rows * 10
    ]
    return replace(table, headings=["System", "Class", *table.headings[1:]], rows=rows)


@pytest.mark.parametrize("width", [60, 80])
def test_no_word_or_number_breaks_in_a_narrow_terminal(study, width):
    for table in (papers_table(study), searched_table(study.trials()[:5])):
        Console(file=(text := io.StringIO()), width=width, markup=False).print(table)
        words = {
            word for row in [table.titles, *table.rows] for cell in row for word in cell.split()
        }
        assert words <= set(text.getvalue().split())
        assert max(map(len, text.getvalue().splitlines())) <= width


def test_many_cautions_push_out_the_table_and_never_each_other(study):
    estimated = pcsearch.estimate(study)
    said = replace(verdict(study, estimated), cautions=["word " * 28] * 7)
    lines = brief(study, study.trials(), (estimated, said))
    assert len(lines) <= LINES and sum(line.startswith("- ") for line in lines) == 7


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")
def test_the_latex_tables_compile_and_fit_a4(study):
    grids = [papers_table(study), with_classes(papers_table(study))]
    grids += [
        differences_table(pcsearch.estimate(study)),
        TextTable(["a_b"], [["5% & <câncer> $"]]),
    ]
    body = "\n".join(table.as_text("latex") for table in grids)
    Path("t.tex").write_text(
        rf"\documentclass[a4paper]{{article}}\begin{{document}}{body}\end{{document}}", "utf-8"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], capture_output=True, text=True)
    faults = [line for line in done.stdout.splitlines() if line.startswith(("!", "Overfull"))]
    assert not faults and Path("t.pdf").exists()


def test_spreadsheets_get_numbers_without_apostrophes_and_accents_that_excel_reads(study):
    text = differences_table(pcsearch.estimate(study)).as_text("csv")
    header, first, *_ = csv.reader(text.splitlines())
    assert "\n'" not in text and ",'" not in text
    assert float(first[header.index("Low")]) <= float(first[header.index("High")])
    text = TextTable(["câncer", ">MCC"], [["a", "-2.5 (1.0)"]]).as_text("csv")
    assert text.startswith("\ufeffcâncer") and "'" not in text


def test_only_settings_that_varied_matter_or_are_said_to_have_varied(study):
    same = [t for t in study.trials() if t.searched and t.complete and t.stored.params["clahe"]]
    assert len(same) > 2 and "clahe" not in importances(study, same)
    assert "contrast equalising" in methods(study, study.trials())
    assert "contrast equalising" not in methods(study, same)


def test_numbered_classes_and_long_lists_read_well():
    assert class_counts({"1": 42, "2": 40}) == "42 of class 1, 40 of class 2"
    assert class_counts({"cancer": 42}) == "42 cancer"
    lines = shortened(with_names("Bad:", list(map(str, range(500)))) + "\nMend them.").splitlines()
    assert lines[-2:] == ["    and 490 more", "Mend them."] and len(lines) == 13
