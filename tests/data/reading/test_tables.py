from pathlib import Path

import openpyxl
import pytest

from pcsearch import Data, InputError, check
from tests.helpers import save, tissue, write_images


def outcome(data):
    dataset = check(data)
    assert not dataset.problems.errors
    return dataset.names, dataset.fingerprint(), dataset.class_counts, dataset.group_names


def rows_only(change):
    return lambda text: "\n".join([text.splitlines()[0], *map(change, text.splitlines()[1:])])


VARIANTS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title": lambda text: "Penile cases, 2024\n\n" + text,
    "title that is a column's name": lambda text: "Image,,\n" + text,
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n"),
    "spaces": lambda text: text.replace(",", " ,\u00a0"),
    "quotes": rows_only(lambda row: '"' + row.replace(",", '", "') + '"'),
    "header spelling": lambda text: text.replace(
        "image,label,patient", "File Name,CLASS,Patient ID"
    ),
    "unusual image column": lambda text: text.replace("image,", "photo,"),
    "letter case": lambda text: text.replace(",cancer", ",Cancer", 2),
    "backslashes": lambda text: text.replace("/", "\\"),
    "another machine's paths": rows_only(lambda row: "C:\\scans\\" + row.replace("/", "\\")),
    "bare names": rows_only(lambda row: row.split("/")[1]),
    "no ending": rows_only(lambda row: row.split("/")[1].replace(".png", "")),
    "upper-case ending": lambda text: text.replace(".png", ".PNG"),
    "row order": lambda text: "\n".join([text.splitlines()[0], *text.splitlines()[:0:-1]]),
    "pasted twice": lambda text: text + text,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_gives_the_clean_result(variant):
    table = write_images("data", count=20) / "labels.csv"
    clean = outcome("data")
    table.write_bytes(VARIANTS[variant](table.read_text()).encode())
    assert outcome("data") == clean
    assert "007" in clean[3]


def test_a_workbook_gives_the_clean_result():
    table = write_images("data", count=20) / "labels.csv"
    clean, book = outcome("data"), openpyxl.Workbook()
    for line in ["Cases", "", *table.read_text().splitlines()]:
        book.active.append(line.split(","))
    book.create_sheet("Notes").append(["scanned in May"])
    book.save("data/Labels.xlsx")
    table.unlink()
    assert outcome("data") == clean


def test_accents_match_however_they_are_encoded_and_none_is_a_class():
    for number in range(3):
        save(f"data/Ca\u0302ncer/la\u0302mina {number}.png", tissue(number))
    rows = [f"Câncer/lâmina {n}.png;{label}" for n, label in enumerate(["None", "NA", "Câncer"])]
    Path("data/labels.csv").write_text("\n".join(["image;label", *rows]), "utf-8")
    assert check("data").class_counts == {"Câncer": 1, "NA": 1, "None": 1}


def test_any_column_is_a_label_and_rows_without_it_are_counted():
    table = write_images("data", count=20) / "labels.csv"
    header, *rows = table.read_text().splitlines()
    extra = [("pos,40X", "neg,40x", ",40", "pos,100x")[n % 4] for n in range(20)]
    table.write_text(
        "\n".join(
            [header + ",HPV status,magnification", *map(",".join, zip(rows, extra, strict=True))]
        )
    )
    dataset = check(Data(path="data", label="hpv_status", where={"Magnification": "40x"}))
    assert (dataset.class_counts, dataset.positive) == ({"neg": 5, "pos": 5}, "pos")
    assert dataset.problems.warnings == ["Left out 5 rows with no 'HPV status'."]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.split("\n", 1)[1].encode(), "no header row"),
        (lambda text: text.replace("cancer,", "câncer,").encode("cp1252"), "CSV UTF-8"),
        (lambda text: text.replace("label", "grade").encode(), "--label"),
        (lambda text: text.replace("patient", "Label").encode(), "two columns called 'label'"),
        (lambda text: text.replace(",cancer,", ",cancer, mild,", 1).encode(), "Row 4.*more cells"),
        (lambda text: b"image,label\n", "lists 0 images"),
    ],
)
def test_an_ambiguous_table_names_the_cause(change, message):
    table = write_images("data", count=8) / "labels.csv"
    table.write_bytes(change(table.read_text()))
    with pytest.raises(InputError, match=message):
        check("data")


def test_a_name_is_never_matched_to_the_wrong_file():
    for number, name in enumerate(["a/1.png", "b/1.png", "b/2.png"]):
        save(f"data/{name}", tissue(number))
    Path("data/labels.csv").write_text("image,label\n1.png,a\na/2.png,a\n")
    errors = "\n".join(check("data").problems.errors)
    assert "1.png: a/1.png, b/1.png" in errors and "a/2.png: missing" in errors
