"""Small data sets in any layout."""

from pathlib import Path

from pcsearch import Data, check
from pcsearch.config.task import Task
from pcsearch.data.importing import cohort_to_predict
from tests.helpers import save, tissue


def write(path="img/{n}.png", header=None, row=None, *, count=24, table="labels.csv"):
    """Eight patients, three images each. `path` and `row` may use {n}, {p}, {k} and {label}."""
    lines = [header]
    for n in range(count):
        fields = {"n": n, "p": n // 3, "k": n % 3, "label": ("normal", "cancer")[n // 3 % 2]}
        fields["split"] = "test" if n >= 18 else "train"
        name = path.format(**fields)
        save(Path("data", name), tissue(n))
        if header:
            lines.append(row(n, name) if callable(row) else row.format(path=name, **fields))
    if header:
        Path("data", table).write_text("\n".join(lines) + "\n", encoding="utf-8")


def read(path="data", purpose="cross-validate", **options):
    return check(Data(path=path, **{"folds": 2} | options), purpose=purpose)


def usable(**options):
    checked = read(**options)
    checked.require_usable()
    return checked


def grouping(**options):
    census = usable(**options).census
    return census.group_column, census.groups


def to_predict(path="data", **options):
    return cohort_to_predict(Data(path=path, **options), Task(label=None, classes=()))


def errors(**options):
    return "\n".join(read(**options).problems.errors)


def left_out(checked):
    return {one["reason"]: one["count"] for one in checked.summary()["account"]["left_out"]}
