from pathlib import Path

import numpy as np
import pytest

from pcsearch import InputError, check
from pcsearch.data.ids import loose_key
from pcsearch.data.roster import UNSORTED, Lock, Roster, hashed
from pcsearch.data.training_record import TrainingRecord
from tests.data.layouts import errors, grouping, read, usable, write
from tests.helpers import save, tissue


@pytest.mark.parametrize("name", ["MRN", "Medical record no.", "Hospital number", "PID", "pt_id"])
def test_a_record_number_outranks_a_slide(name):
    write(header=f"image,label,slide,{name}", row="{path},{label},S{n},{p}")
    assert grouping() == (name, 8)


@pytest.mark.parametrize(
    ("header", "row", "otherwise"),
    [
        ("image,label,who", "{path},{label},K{p}", "none"),
        ("image,label,who,slide", "{path},{label},K{p},S{n}", "slide"),
        ("image,label,who,slide", "{path},{label},K{p},{k}", "slide"),
    ],
)
def test_a_column_that_may_be_the_patient_is_asked_about(header, row, otherwise):
    write(header=header, row=row)
    assert "--group who" in errors() and f"--group {otherwise}" in errors()
    assert grouping(group="who") == ("who", 8)
    assert errors(group=otherwise) == ""


def test_columns_that_are_no_patients_are_not_asked_about():
    def row(n, path):
        return f"{path},{'ab'[n % 2]},{'MF'[n % 2]},c{n % 4},{40 + n // 2},{n},0.{n // 2}5,S{n}"

    write(header="image,label,m_f,origin,Age at biopsy,serial,ki67,slide", row=row)
    assert grouping() == ("slide", 24)


@pytest.mark.parametrize(
    ("path", "column"),
    [
        ("{label}/TCGA-A{p}-310{p}-01Z-00-DX{k}/t.png", "patient"),
        ("{label}/TCGA-AA-310{p}-01Z-00-DX{k} [x=0,y=0,w=9,h=9].png", "patient"),
        ("{label}/SOB_B_A-14-2254{p}AB-100-00{k}.png", "patient"),
        ("1025{p}/{label}/1025{p}_idx5_x{k}_y1_class0.png", "patient"),
        ("{label}/H&E {p} [d=2,x={k},y=0,w=512,h=512].png", "slide"),
        ("{label}/patient_00{p}_node_{k}.png", "patient"),
        ("{label}/s{p}_png.rf.{n:032}.jpg", None),
        ("{label}/patient_{p}/{n}.png", "patient"),
        ("{label}/H23-{p}/{n}.png", "patient"),
    ],
)
def test_paths_give_groups_with_or_without_a_table(path, column):
    write(path)
    assert grouping() == (column, 8)
    write(path, "image,label", '"{path}",{label}')
    assert grouping() == (column, 8)
    write(path, "image,label,slide", '"{path}",{label},S{n}')
    assert grouping()[1] == 8
    assert grouping(group="slide") == ("slide", 24)
    assert grouping(group="none") == (None, 24)


def test_a_slides_barcode_in_a_table_gives_its_patient():
    write(header="image,label,slide", row="{path},{label},TCGA-AA-310{p}-01Z-00-DX{k}")
    assert grouping() == ("patient", 8)


def test_a_folder_that_nothing_explains_is_asked_about():
    write("K{p}/{k}.png", "image,label", "{path},{label}")
    assert "--group folder" in errors()
    assert grouping(group="folder") == ("folder", 8)


def test_a_source_tile_holds_images_together_but_is_no_patient():
    write(header="image,label,source_tile", row="{path},{label},t{p}")
    assert grouping() == (None, 8)


def test_a_table_beside_class_folders_gives_the_patients():
    write("{label}/{n}.png", "file,patient", "{n}.png,{p}", table="clinical.csv")
    assert grouping() == ("patient", 8) and read().cohort.classes == ["cancer", "normal"]


@pytest.mark.parametrize(
    ("one", "other"),
    [("007", "7"), ("P07", "p-7"), ("7.0", "'7"), ("1,200", "1.2E+03"), ("3.10", "3.1")],
)
def test_ids_are_equal_however_a_spreadsheet_wrote_them(one, other):
    assert loose_key(one) == loose_key(other)


def test_different_ids_stay_different():
    names = ["1-11", "11-1", "111", "70", "7", "7a", "a7", "100", "1"]
    assert len(set(map(loose_key, names))) == len(names)


def test_respelt_ids_share_a_fold():
    write(
        header="image,label,patient", row=lambda n, path: f"{path},{n % 2},P{n // 3:0{1 + n % 3}}"
    )
    assert grouping() == ("patient", 8)


@pytest.mark.parametrize("cell", ["#N/A", "NA", "-"])
def test_a_word_for_missing_is_no_patient(cell):
    write(header="image,label,patient", row=lambda n, path: f"{path},{n % 2},{n // 3 or cell}")
    assert "'patient' is empty for 3 images" in errors()


def test_blank_tiles_join_no_patients():
    write("{label}/patient_{p}/{k}.png")
    for patient in (0, 2, 4, 6):
        save(f"data/normal/patient_{patient}/0.png", np.full((64, 64, 3), 255, np.uint8))
    assert grouping() == ("patient", 8)
    first = read(test_fraction=0.25)
    assert (
        check(first.data, lock=Lock().with_sides_of(first.whole)).cohort.names == first.cohort.names
    )


@pytest.mark.parametrize(
    ("then", "now"), [("P00{p}", "P{p}"), ("{p}", "00{p}"), ("00{p}", "{p}.0")]
)
def test_a_model_knows_its_patients_under_another_spelling(then, now):
    write(header="image,label,patient", row="{path},{label}," + then, count=12)
    trained_on = read().cohort
    seen = TrainingRecord.of(trained_on)
    as_typed = Roster(
        ids={UNSORTED: [hashed(name.lower()) for name in trained_on.cells("patient")]}
    )
    write(header="image,label,patient", row="{path},{label}," + now, count=15)
    for roster in (seen.roster, as_typed):
        one_image = TrainingRecord(seen.digests[:1], seen.signatures[:1], roster)
        assert one_image.rows_in(read().cohort, "yes").sum() == 12
        with pytest.raises(InputError, match="--same-patients"):
            one_image.rows_in(read().cohort, None)


@pytest.mark.parametrize(
    ("path", "row", "answer"),
    [
        ("{n}.png", "{path},{label},P00{p}_{k}1", "prefix"),
        ("Ana{p}/{n}.png", "{path},{label},S{n}", "folder"),
    ],
)
def test_slides_that_share_a_prefix_or_a_folder_are_asked_about(path, row, answer):
    write(path, "image,label,slide", row, count=15)
    assert f"--group {answer}" in errors()
    assert grouping(group=answer) == (answer, 5) and read(group=answer).census.has_patients
    assert not usable(group="slide").census.has_patients


def test_a_folder_that_may_be_one_slide_of_a_patient_is_asked_about():
    write("{label}/patient_{p}_A{k}/1.png")
    assert "--group prefix" in errors()


@pytest.mark.parametrize(
    ("header", "row"),
    [("slide", "S{p}"), ("patient", "{p}"), ("Case No,slide", "other{p},s0{p}.svs")],
)
def test_a_model_knows_its_patients_by_any_of_their_ids(header, row):
    write(header="image,label,patient,slide", row="{path},{label},P00{p},S{p}", count=12)
    seen = TrainingRecord.of(read().cohort)
    write(header=f"image,label,{header}", row="{path},{label}," + row, count=18)
    for n in range(18):
        save(f"data/img/{n}.png", tissue(100 + n))
    assert seen.rows_in(read().cohort, "yes").sum() == 12
    save("data/img/17.png", tissue(0))
    assert seen.rows_in(read().cohort, "no").sum() == 3


def test_a_table_that_may_hold_the_patients_and_cannot_be_read_stops():
    write("{label}/{n}.png")
    Path("data/patients.csv").write_bytes("image,patient\n0.png,João\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"patients\.csv.*CSV UTF-8"):
        read()
