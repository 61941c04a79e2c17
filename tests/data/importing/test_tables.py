from pathlib import Path

import openpyxl
import pytest
from openpyxl.styles import PatternFill

from pcsearch import Data, InputError, check
from tests.data.layouts import left_out, read, to_predict, usable, write
from tests.helpers import save, tissue, write_images


def outcome(data):
    checked = check(data)
    assert not checked.problems.errors
    return (
        checked.cohort.names,
        checked.cohort.fingerprint(),
        checked.cohort.class_counts,
        checked.cohort.cells("patient"),
    )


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
    assert check("data").cohort.class_counts == {"Câncer": 1, "NA": 1, "None": 1}


def test_any_column_is_a_label_and_rows_without_it_are_counted():
    table = write_images("data", count=20) / "labels.csv"
    header, *rows = table.read_text().splitlines()
    extra = [("pos,40X", "neg,40x", ",40", "pos,100x")[n % 4] for n in range(20)]
    table.write_text(
        "\n".join(
            [header + ",HPV status,magnification", *map(",".join, zip(rows, extra, strict=True))]
        )
    )
    checked = check(Data(path="data", label="hpv_status", where={"Magnification": "40x"}))
    assert (checked.cohort.class_counts, checked.cohort.positive) == ({"neg": 5, "pos": 5}, "pos")
    assert checked.problems.warnings == ["Left out 5 rows with no 'HPV status'."]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.split("\n", 1)[1].encode(), "no header row"),
        (lambda text: text.replace("cancer,", "câncer,").encode("cp1252"), "CSV UTF-8"),
        (lambda text: text.replace("label", "grade").encode(), "--label"),
        (lambda text: text.replace("patient", "Label").encode(), "two columns called 'label'"),
        (lambda text: text.replace(",cancer,", ",cancer, mild,", 1).encode(), "Row 4.*more cells"),
        (lambda text: b"image,label\n", "no row below its header"),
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


CLASSES = {"cancer": 12, "normal": 12}


@pytest.mark.parametrize(
    ("path", "header", "row", "table", "groups"),
    [
        ("train/a{n}f.tif", "id,label", "a{n}f,{label}", "train_labels.csv", 24),
        ("{n:03}.png", "id,label", "{n},{label}", "labels.csv", 24),
        ("train_{n}.bmp", "patient ID,name,grade", "{p},train_{n},{label}", "Grade.csv", 8),
        ("{n}.png", "patient,photo,label", "{p},{n},{label}", "labels.csv", 8),
        ("tiles/s{p}/{k}.png", "slide_id,label", "s{p}.svs,{label}", "labels.csv", 8),
        ("K{p}/{k}.png", "image,label", "K{p},{label}", "slides.csv", 8),
        ("s{p} [x={k},y=0,w=9,h=9].png", "slide,label", "s{p},{label}", "labels.csv", 8),
        ("{n}.png", "mask,tile,label", "m{n}.png,{n},{label}", "labels.csv", 24),
        ("{n}.png", "image,label,note", '{path},{label},"two\nlines, too"', "labels.csv", 24),
    ],
)
def test_tables_of_public_sets(path, header, row, table, groups):
    write(path, header, row, table=table)
    summary = usable().summary()
    assert (summary["classes"], summary["groups"]) == (CLASSES, groups)


def test_one_hot_columns_are_the_classes():
    write(header="filename, cancer, normal", row=lambda n, path: f"{path}, {n % 2}, {1 - n % 2}")
    checked = read()
    assert checked.cohort.class_counts == CLASSES
    assert checked.cohort.labels.tolist() == [
        1 - int(name[-5]) % 2 for name in checked.cohort.names
    ]


def test_a_row_that_holds_a_usual_name_is_not_the_header():
    write("a{n}.png", "sample,status", lambda n, _: f"a{n},{('control', 'case')[n % 2]}")
    assert read().cohort.class_counts == {"case": 12, "control": 12}


def test_a_column_of_masks_is_known_by_its_pixels():
    write("a{n}.png", "outline,name,label", "o{n}.png,a{n},{label}")
    for n in range(24):
        save(f"data/o{n}.png", tissue(n) // 200 * 255)
    assert read().cohort.names[0] == "a0.png"


def test_a_slides_name_that_two_classes_use_is_refused():
    write("{label}/s1/{n}.png", "slide,label", "s1,cancer")
    assert "s1: cancer/s1, normal/s1" in read().problems.errors[0]


def test_two_columns_of_images_need_a_choice():
    write("he/{n}.png")
    write("ihc/{n}.png", "he,ihc,label", "he/{n}.png,{path},{label}")
    with pytest.raises(InputError, match="--image-column"):
        read()
    assert read(image_column="IHC").cohort.names[0] == "ihc/0.png"
    assert to_predict(path="data/labels.csv", image_column="he").names[0] == "he/0.png"


def test_a_table_that_contradicts_the_class_folders_needs_a_choice():
    write("part{k}/{n}.png", "image,diagnosis", "{path},{label}", table="metadata.csv")
    with pytest.raises(InputError, match="--label 'diagnosis'"):
        read()
    assert read(label="diagnosis").cohort.class_counts == CLASSES
    assert len(read(pattern="{label}/*").cohort.classes) == 3


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    "notes", [{0: '"torn'}, {5: '"torn'}, {5: '"torn', 9: '2"'}, {23: '"torn'}]
)
def test_an_open_quote_names_its_line(notes, separator):
    write(
        header=separator.join(["image", "label", "note"]),
        row=lambda n, path: separator.join([path, "ab"[n % 2], notes.get(n, "")]),
    )
    with pytest.raises(InputError, match=f"Line {min(notes) + 2} of .* opens a quote"):
        read()


def test_a_workbook_with_merged_cells_far_cells_and_notes():
    write()
    book = openpyxl.Workbook()
    book.active.append(["File", "Remark"])
    book.active.append(["img/3.png", "folded"])
    sheet = book.create_sheet("Images")
    sheet.append(["image", "label", "patient"])
    for n in range(24):
        sheet.append([f"img/{n}.png", ("normal", "cancer")[n // 3 % 2], n // 3])
    for top in range(2, 26, 3):
        sheet.merge_cells(f"B{top}:B{top + 2}")
        sheet.merge_cells(f"C{top}:C{top + 2}")
    sheet["Z1048576"].fill = PatternFill("solid", fgColor="FF0000")
    sheet["XFD1048575"] = "stray"
    book.save("data/labels.xlsx")
    checked = usable()
    assert (checked.cohort.class_counts, checked.summary()["groups"]) == (CLASSES, 8)
    assert left_out(checked) == {"with no image": 1}
