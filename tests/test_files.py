import csv
from pathlib import Path

import openpyxl
import pytest

from pcsearch import InputError
from pcsearch.files import check_output, write_table


def test_a_table_is_what_its_ending_says_and_text_stays_text():
    row = ["=1+1", "007", "#REF!", "a,b", 0.5]
    write_table(Path("t.XLSX"), [row, ["caf\udce9\x01.png"]])
    first, second = openpyxl.load_workbook("t.XLSX").active.iter_rows()
    assert [cell.value for cell in first] == row and second[0].value.endswith(".png")
    assert [cell.data_type for cell in first] == list("ssssn")
    write_table(Path("t.tsv"), [row, ["caf\udce9.png"]])
    first, _ = csv.reader(Path("t.tsv").read_text("utf-8-sig").splitlines(), delimiter="\t")
    assert first == ["'=1+1", "007", "#REF!", "a,b", "0.5"]
    with pytest.raises(InputError, match=r"not a \.json file"):
        write_table(Path("t.json"), [row])


def test_no_spelling_of_an_input_can_be_replaced():
    Path("data").mkdir()
    Path("data/labels.csv").write_text("mine")
    Path("link.csv").symlink_to("data/labels.csv")
    for output in ("data/labels.csv", "data/../data/labels.csv", "link.csv"):
        for source in ("data", "data/labels.csv", "link.csv"):
            with pytest.raises(InputError, match="is an input"):
                check_output(Path(output), overwrite=True, inputs=[None, source])
    with pytest.raises(InputError, match="an input of this command"):
        check_output(Path("data"), overwrite=True, folder=True, inputs=["link.csv"])
    Path("data/predictions.csv").write_text("earlier")
    check_output(Path("data/predictions.csv"), overwrite=True, inputs=["data"])
