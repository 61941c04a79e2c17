import pytest

from tests.data.layouts import read, to_predict, write


def by_class(heading, values):
    write(
        header=f"image,label,patient,{heading}",
        row=lambda n, path: f"{path},{'ab'[n % 2]},P{n},{values[n % 2]}",
    )


@pytest.mark.parametrize(
    ("heading", "values", "is_site"),
    [
        ("Hospital", "AB", True),
        ("scanner_id", "12", True),
        ("site", ("Recife", "Belém"), True),
        ("site", ("tongue", "buccal mucosa"), False),
        ("section type", ("frozen", "paraffin"), False),
        ("Event", "01", False),
        ("p16", ("neg", "pos"), False),
    ],
)
def test_any_column_is_named_but_only_a_plain_site_counts_against_the_model(
    heading, values, is_site
):
    by_class(heading, values)
    (found,) = [one for one in read().census.shortcuts if one.source == heading]
    assert found.flagged and found.is_technical == is_site
    assert read(site=heading).cohort.roles["site"] == heading
    assert "site" not in read(site="none").cohort.roles


@pytest.mark.parametrize(
    ("path", "header", "row"),
    [
        ("site{k}/patient_{p}/{n}.png", None, None),
        ("{n}.png", "image,patient,hospital", "{path},{p},H{k}"),
    ],
)
def test_one_number_at_several_sites_is_several_answers_in_one_fold(path, header, row):
    write(path, header, row)
    cohort = to_predict(unit="patient")
    assert (len(cohort.first_images), len(set(cohort.groups))) == (24, 8)
    assert len(to_predict(unit="patient", same_patients="yes").first_images) == 8
