import shutil
from pathlib import Path

import pytest

from pcsearch import Data, check
from tests.data.layouts import write
from tests.helpers import read_rows, save, tissue


@pytest.fixture
def table(cli):
    write("{split}/{n}.png", "File;Diagnosis;MRN;Hospital;Event", "{path};{label};00{p};H{k};=1")
    code, _, err = cli("check", "--data", "data", "--folds", 2, "-o", "samples.csv")
    assert code == 0 and "pcsearch run --data samples.csv" in err
    return Path("samples.csv")


def test_the_table_gives_the_same_cohort_wherever_the_two_are_moved(table, cli):
    first = check(Data(path="data", folds=2))
    assert list(read_rows(table)[0]) == [
        *("image", "label", "patient", "slide", "site", "split", "fold", "Event", "digest")
    ]
    assert cli("check", "--data", "data", "--folds", 2, "-o", table)[0] == 1
    Path("moved").mkdir()
    for name in ("data", table):
        shutil.move(name, "moved")
    again = check("moved/samples.csv")
    assert again.cohort.fingerprint() == first.cohort.fingerprint()
    assert again.census.locked == 6 and again.cohort.columns["Event"][0] == "=1"


def test_an_edit_is_taken_at_its_word_and_nothing_is_guessed(table):
    rows = read_rows(table)
    for row in rows:
        row |= {"patient": "", "site": "", "fold": "", "split": "train"}
        row["label"] = row["label"].replace("normal", "NA")
    table.write_text("\n".join(map(",".join, [rows[0], *(row.values() for row in rows)])))
    cohort = check(table).require_usable()
    assert (len(cohort), cohort.classes) == (24, ["cancer", "NA"])
    assert cohort.roles == {"label": "label"}


def test_an_image_that_changed_since_it_was_listed_stops(table):
    save("data/train/0.png", tissue(999))
    assert "other pixels" in check(table).problems.errors[0]


def test_no_table_is_written_over_an_open_question(cli):
    write(header="image,label,who", row="{path},{label},K{p}")
    assert cli("check", "--data", "data", "-o", "samples.csv")[0] == 1
    assert not Path("samples.csv").exists()
