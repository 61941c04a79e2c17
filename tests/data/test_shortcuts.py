from pathlib import Path

import numpy as np
import pytest

import pcsearch
from pcsearch.data.checks.guessing import association, by_colour, by_lookup, categories_of
from pcsearch.data.checks.shortcuts import Shortcut
from tests.helpers import read_rows, write_images


def planted(patients, following, seed):
    """Three images a patient. Returns their sites, labels and groups."""
    rng = np.random.default_rng(seed)
    labels = np.arange(patients) % 2
    sites = np.where(rng.permutation(patients) < following * patients, labels, 1 - labels)
    return (np.repeat(values, 3) for values in (sites, labels, np.arange(patients)))


def test_a_site_that_follows_the_label_is_told_from_one_that_does_not():
    luck = [[association(*planted(30, share, s))[1] for s in range(20)] for share in (0.85, 0.5)]
    assert max(luck[0]) < 0.01 and min(luck[1]) > 0.2


def test_many_images_of_few_patients_are_no_more_evidence():
    sites, labels, groups = (np.repeat(values, 50) for values in planted(4, 1, 0))
    assert association(sites, labels, groups) == pytest.approx((1, 1 / 3), abs=0.04)


def test_a_guess_never_learns_from_the_fold_that_it_scores():
    sites, labels, groups = planted(20, 1, 0)
    folds = groups // 2 % 5
    assert by_lookup(sites, labels, folds) == 1
    assert by_lookup(groups, labels, folds) == 0.5
    colours = np.random.default_rng(0).normal(size=(60, 6))
    assert (
        by_colour(colours, labels, folds)
        < 0.7
        < by_colour(colours + 9 * labels[:, None], labels, folds)
    )


def test_numbers_and_dates_are_cut_into_quarters():
    dates = [f"2026-{month:02}-{day:02}" for month in range(1, 5) for day in range(1, 6)]
    assert categories_of(dates, True).tolist() == np.repeat(range(4), 5).tolist()
    assert categories_of([f"{n},5" for n in range(20)] + [""], True).max() == 4


def test_one_hot_columns_and_another_spelling_of_the_label_are_no_site():
    table = write_images("data", count=48) / "labels.csv"
    lines = ["image,patient,cancer,normal,resultado"]
    for row in read_rows(table):
        flags = "1,0,sim" if row["label"] == "cancer" else "0,1,não"
        lines.append(f"{row['image']},{row['patient']},{flags}")
    table.write_text("\n".join(lines), "utf-8")
    found = pcsearch.check(table).census.shortcuts
    assert {one.source for one in found if one.flagged} == {"resultado", "colour"}
    assert not any(one.flagged and one.is_technical for one in found)


def test_check_names_any_column_that_follows_the_label_but_no_row_number(cli):
    table = write_images("data", count=48) / "labels.csv"
    lines = ["image,label,patient,Hospital,subtype,row,sex"]
    for number, row in enumerate(sorted(read_rows(table), key=lambda row: row["label"])):
        hospital = "AB"[(row["label"] == "cancer") != (int(row["patient"]) < 2)]
        cells = [
            *row.values(),
            hospital,
            row["label"][:2],
            number,
            "FM"[int(row["patient"]) // 2 % 2],
        ]
        lines.append(",".join(map(str, cells)))
    Path(table).write_text("\n".join(lines))
    found = {one.source: one for one in pcsearch.check("data").census.shortcuts}
    assert set(found) == {"Hospital", "subtype", "row", "sex", "size", "format", "colour"}
    assert {name for name, one in found.items() if one.flagged} == {"Hospital", "subtype", "colour"}
    assert not found["subtype"].is_technical
    assert found["Hospital"].score == pytest.approx(22 / 24) and found["subtype"].score == 1
    code, out, _ = cli("check", "--data", "data")
    assert code == 0 and "'Hospital' alone predicts" in out and "can be true biology" in out


@pytest.mark.parametrize(
    ("score", "model", "beyond_luck", "flagged"),
    [(0.71, 0.73, True, True), (0.71, 0.95, True, False), (0.71, 0.73, False, False)],
)
def test_a_shortcut_is_judged_against_the_models_own_gain(score, model, beyond_luck, flagged):
    colour = Shortcut(source="colour", kind="colour", score=score, chance=0.5, flagged=False)
    assert colour.changed(beyond_luck=beyond_luck).beside(model).flagged == flagged
