from pathlib import Path

import pytest

from pcsearch import Candidate, InputError
from pcsearch.search.baselines import all_baselines
from tests.helpers import small


@pytest.mark.parametrize("name", all_baselines())
def test_yaml_round_trip(name):
    candidate = all_baselines()[name].recipe
    candidate.save("config.yaml", comment="a name with\na: line break")
    assert Candidate.load("config.yaml") == candidate


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dropout: 0.1", "dropout: 1.5", "dropout.*less than 1.*1.5"),
        ("dropout:", "drop_out:", "drop_out: unknown key"),
        ("seed: 0", "seed: 0\nseed: 1", "'seed' is given twice"),
        ("format_version: 3", "format_version: 4", "Upgrade pcsearch"),
        ("kind: hybrid", "kind: hybird", "Did you mean 'hybrid'"),
        ("width: 32", "width: null", "needs a `width`"),
        ("patience: null", "patience: 3", "needs a `validation_fraction`"),
        ("seed: 0", "seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("learning_rate: 0.003", "learning_rate: .nan", "finite"),
    ],
)
def test_a_bad_edit_is_named(old, new, message):
    file = Path("config.yaml")
    small().save(file)
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        Candidate.load(file)


def test_a_file_saved_on_windows_reads_the_same():
    file = Path("config.yaml")
    small().save(file)
    file.write_text(file.read_text().replace("0.003", "3e-3"), "utf-8-sig", newline="\r\n")
    assert Candidate.load(file) == small()
