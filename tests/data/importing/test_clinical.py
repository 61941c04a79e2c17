from pathlib import Path

import openpyxl
import pytest

from pcsearch import Data, InputError
from pcsearch.data.source import parse_merges
from tests.data.layouts import grouping, read, usable, write

LABELS = ("normal", "cancer")


def sheet(header, row, *, patients=range(8), name="patients.csv"):
    lines = [row.format(p=p, label=LABELS[p % 2], other=LABELS[1 - p % 2]) for p in patients]
    Path(name).write_text("\n".join([header, *lines]) + "\n", encoding="utf-8")
    return name


@pytest.mark.parametrize(
    ("path", "header", "row"),
    [
        ("P{p:03}/{k}.png", "Patient ID,Diagnosis", "p-{p},{label}"),
        ("patient_{p}/{k}.png", "MRN;Diagnosis", "{p}.0;{label}"),
        ("AB{p}/{k}.png", "Hospital list\n\nNº,Código,label", "{p},ab 0{p},{label}"),
        ("AB{p}_field{k}.png", "code\tlabel", "AB-{p}\t{label}"),
        ("AB{p}/slide-{k}/1.png", "case_id,label", "AB{p},{label}"),
        ("S{p}-HE/{k}.png", "case_id,slide_id,label", "x{p},S{p}-HE.svs,{label}"),
        ("TCGA-AA-000{p}-01A-01-TS1/{k}.png", "PATIENT,label", "TCGA-AA-000{p},{label}"),
    ],
)
def test_a_sheet_labels_the_images_however_the_ids_are_written(path, header, row):
    write(path)
    checked = usable(clinical=sheet(header, row))
    assert checked.summary()["groups"] == 8
    expected = {path.format(p=p, k=k): LABELS[p % 2] for p in range(8) for k in range(3)}
    found = {
        n: checked.cohort.classes[c]
        for n, c in zip(checked.cohort.names, checked.cohort.labels, strict=True)
    }
    assert found == expected


@pytest.mark.parametrize("order", [1, -1])
def test_stamps_two_tables_join_in_either_order(order):
    write("img/{n}.png", "image,slide", lambda n, name: f"{name},s{n // 3}x{n % 2}")
    clinical = sheet("PATIENT,isMSIH", "P{p},{label}")
    rows = [f"P{p},features/s{p}x{k}.h5" for p in range(8) for k in range(2)]
    Path("slides.csv").write_text("\n".join(["PATIENT,FILENAME", *rows]))
    checked = usable(clinical=[clinical, "slides.csv"][::order])
    assert checked.cohort.group_column == "PATIENT" and checked.summary()["groups"] == 8
    assert checked.cohort.class_counts == {"cancer": 12, "normal": 12}


def test_a_workbook_inside_the_folder_and_patients_on_one_side_only():
    write("P{p}/{k}.png")
    book = openpyxl.Workbook()
    book.active.append(["Read me: P1 was re-cut"])
    patients = book.create_sheet("Patients")
    patients.append(["Row", "Patient", "Diagnosis"])
    for row, patient in enumerate([7, 6, 5, 4, 3, 2, 1, 12]):
        patients.append([row, patient, LABELS[patient % 2]])
    book.save("data/patients.xlsx")
    with pytest.raises(InputError, match="two ways"):
        read(clinical="data/patients.xlsx")
    checked = read(clinical="data/patients.xlsx", clinical_id="Patient")
    warnings = "\n".join(checked.problems.warnings)
    assert "with 3 images:\n    P0" in warnings and "1 id of patients.xlsx:\n    12" in warnings
    assert checked.cohort.class_counts == {"cancer": 12, "normal": 9}


def test_what_is_unclear_is_refused_with_its_mend():
    write("{p}/f{k}.png")
    Path("two.csv").write_text(
        "\n".join(["a,b,label", *(f"{p},{7 - p},{LABELS[p % 2]}" for p in range(8))])
    )
    with pytest.raises(InputError, match=r"two ways.*--clinical-id"):
        read(clinical="two.csv")
    assert read(clinical="two.csv", clinical_id="b").cohort.labels[0] == 0
    with pytest.raises(InputError, match=r"No id in patients\.csv matches"):
        read(clinical=sheet("row,patient,label", "{p},Z{p},{label}"))
    Path(sheet("patient,label", "{p},{label}")).write_text(
        Path("patients.csv").read_text() + "3,normal\n"
    )
    with pytest.raises(InputError, match=r"disagree in 'label'.*\n.*3 in patients\.csv"):
        read(clinical="patients.csv")


def test_fields_that_are_numbered_in_every_folder_are_not_patients():
    write("case_{label}{p}/{k}.png")
    with pytest.raises(InputError, match="No id"):
        read(clinical=sheet("patient,label", "{p},{label}", patients=range(3)))


def test_a_sheet_that_contradicts_the_class_folders_asks_which_is_meant():
    write("{label}/P{p}_{k}.png")
    sheet("patient,label", "P{p},{label}")
    Path("patients.csv").write_text(
        Path("patients.csv").read_text().replace("1,cancer", "1,normal")
    )
    with pytest.raises(InputError, match="--label 'clinical label'"):
        read(clinical="patients.csv")
    assert read(clinical="patients.csv", label="clinical label").cohort.class_counts["cancer"] == 9
    assert read(clinical="patients.csv", label="label").cohort.class_counts["cancer"] == 12


def test_classes_are_merged_and_left_out_without_editing_the_sheet():
    write("P{p}/{k}.png")
    grades = ["G1", "g2", "G3", "G3", "G1", "G2", "G3", "unsure", "G0"]
    Path("s.csv").write_text(
        "\n".join(["patient,grade", *(f"{p},{g}" for p, g in enumerate(grades))])
    )
    options = {"clinical": "s.csv", "label": "grade", "where": {"grade!=": "unsure"}}
    merges = parse_merges(["low = G0, g1,G2"])
    assert read(**options, merge=merges).cohort.class_counts == {"G3": 9, "low": 12}
    with pytest.raises(InputError, match="no class 'G4'"):
        read(**options, merge={"high": ["G3", "G4"]})
    with pytest.raises(InputError, match="in two classes"):
        read(**options, merge={"a": ["G1"], "b": ["g1"]})
    typed = Data(merge={"x": ["a, b", "c"]}).arguments()
    assert parse_merges(typed[-1:]) == {"x": ("a, b", "c")}


def labelled(**options):
    cohort = read(**options).cohort
    return dict(zip(cohort.names, cohort.cells("label"), strict=True))


@pytest.mark.parametrize(("path", "name"), [("24.{n}/f.png", "24.10"), ("B1-{n}_a.png", "B1-10")])
def test_an_id_with_no_row_takes_no_other_ids_label(path, name):
    write(path, count=12)
    ids = [path.format(n=n).split("/")[0].split("_")[0] for n in range(12)]
    rows = [f"{one},{LABELS[n % 2]}" for n, one in enumerate([*ids, "B1"]) if one != name]
    Path("s.csv").write_text("\n".join(["Case,label", *rows]))
    assert set(labelled(clinical="s.csv")) == {path.format(n=n) for n in range(12) if n != 10}


def test_a_row_number_that_fits_as_well_as_the_ids_stops():
    write("{p}/f{k}.png")
    rows = [f"{p},{(p + 3) % 8},{LABELS[p % 2]}" for p in range(8)]
    Path("s.csv").write_text("\n".join(["ID,Histology No,label", *rows]))
    with pytest.raises(InputError, match="two ways"):
        read(clinical="s.csv")


def test_a_sheet_joins_by_the_specimen_and_groups_by_the_case():
    write("S{p}x{k}/f.png")
    rows = [f"S{p}x{k},C{p},{LABELS[p % 2]}" for p in range(8) for k in range(3)]
    Path("s.csv").write_text("\n".join(["Specimen ID,Case ID,label", *rows]))
    assert grouping(clinical="s.csv") == ("Case ID", 8)


def test_a_normal_slide_does_not_take_its_tumours_row():
    write("TCGA-AA-000{p}-{k}1A-01-TS1/f.png")
    header = "#Patient\t#Sample\t#Type\n#STRING\tSTRING\tSTRING\nPATIENT_ID\tSAMPLE_ID\tlabel"
    found = labelled(clinical=sheet(header, "TCGA-AA-000{p}\tTCGA-AA-000{p}-01\t{label}"))
    assert len(found) == 8 and all("-01A-" in name for name in found)


@pytest.mark.parametrize("missing", ["'--", "[Not Available]", "[Discrepancy]", "not reported"])
def test_a_portals_export_is_read_as_it_is_downloaded(missing):
    write("TCGA-AA-000{p}-01Z-00-DX1/{k}.png")
    rows = [
        f"uuid-{p}\tTCGA-AA-000{p}\tDiagnosis\t{missing}\t{missing}\t{stage}"
        for p in range(8)
        for stage in (f"T{1 + p % 2}" if p else missing, missing)
    ]
    header = "case_id\tcases.submitter_id\tindex_date\tcause\tgrade\tstage"
    Path("clinical.tsv").write_text("\n".join([header, *rows]))
    assert read(clinical="clinical.tsv", label="stage").census.classes == {"T1": 9, "T2": 12}
