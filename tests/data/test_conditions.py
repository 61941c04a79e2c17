import pytest
import typer

from pcsearch import Data, InputError
from pcsearch.cli import options, parsing
from pcsearch.data.conditions import as_where, parse_condition
from pcsearch.data.importing import each_in_turn
from tests.data.layouts import read, write


def where(*conditions):
    return as_where(map(parse_condition, conditions))


@pytest.fixture(autouse=True)
def table():
    def row(n, path):
        return f"{path},{n % 2},{'ABC'[n % 3]},{(1, 2, 10, '')[n % 4]},{('>60', 'h&e')[n % 2]}"

    write(header="image,label,site,grade,note", row=row, count=12)


@pytest.mark.parametrize(
    ("conditions", "kept"),
    [
        (["site!=B"], [0, 2, 3, 5, 6, 8, 9, 11]),
        (["site!=B", "site != c"], [0, 3, 6, 9]),
        (["site=A", "site==B"], [0, 1, 3, 4, 6, 7, 9, 10]),
        (["grade>=2"], [1, 2, 5, 6, 9, 10]),
        (["grade>2"], [2, 6, 10]),
        (["grade<=2"], [0, 1, 4, 5, 8, 9]),
        (["grade>1", "grade<10"], [1, 5, 9]),
        (["grade=2.00"], [1, 5, 9]),
        (["grade="], [3, 7, 11]),
        (["note=>60", "grade!="], [0, 2, 4, 6, 8, 10]),
    ],
)
def test_a_condition_keeps_its_rows_and_is_typed_again_the_same(conditions, kept):
    checked = read(where=where(*conditions))
    assert sorted(int(name[4:-4]) for name in checked.cohort.names) == kept
    typed = Data(where=checked.data.where).arguments()[3::2]
    assert where(*typed) == checked.data.where


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("site", "needs a column"),
        ("site~=B", "compare with one of"),
        ("site!=D", "no row has site = 'D'"),
        ("site>1", "also holds 'A'"),
        ("grade>high", "needs a number"),
        ("grade>10", "no row has grade>10"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(condition, message):
    with pytest.raises(InputError, match=message):
        read(where=where(condition))


def test_a_key_may_end_in_its_operator():
    assert len(read(where={"grade>": "2"}).cohort.names) == 3
    assert len(read(where={"grade>=": "2", "site!=": "A"}).cohort.names) == 4


def test_each_value_in_turn_narrows_the_conditions():
    parts = each_in_turn(Data(path="data", where=where("site=A", "site=B")), "Site")
    assert {value: len(read(where=part.where).cohort.names) for value, part in parts.items()} == {
        "a": 4,
        "b": 4,
    }


def test_an_option_that_is_repeated_or_empty_is_refused():
    received = []
    app = typer.Typer()

    @app.command(cls=parsing.Command)
    @options.takes_data
    def command(data: Data):
        received.append(data.where)

    app(["--data", "a", "--where", "b=1", "--where", "c=2"], standalone_mode=False)
    assert received == [{"b": "1", "c": "2"}]
    with pytest.raises(InputError, match="--data is given 2 times"):
        app(["--data", "a", "--data=b"], standalone_mode=False)
    with pytest.raises(InputError, match="--group is empty"):
        app(["--data", "a", "--group", ""], standalone_mode=False)
