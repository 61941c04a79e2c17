"""What each format version wrote must still open. Never edit tests/saved/: add a version beside it.

A model's weights are not kept, only their names and shapes; its values are made here from a seed.
"""

import hashlib
import json
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import save_file

import pcsearch
from pcsearch import Candidate, InputError
from pcsearch.config.documents import FORMAT_VERSION
from pcsearch.config.space import load_space
from tests.helpers import save

SAVED = Path(__file__).with_name("saved")
VERSIONS = [SAVED / f"v{number}" for number in range(1, FORMAT_VERSION + 1)]
MODELS = sorted(file.parent for file in SAVED.rglob("model-config.yaml"))


def write_noise(folder):
    for number in range(12):
        pixels = np.random.RandomState(number).randint(100 * (number % 2), 200, (64, 64, 3))
        save(
            Path(folder, ("cancer", "normal")[number % 2], f"{number}.png"), pixels.astype("uint8")
        )


def restore_model(version, folder):
    Path(folder).mkdir()
    shutil.copy(version / "model-config.yaml", Path(folder, "config.yaml"))
    for file, layout in json.loads((version / "model-tensors.json").read_text()).items():
        tensors = {}
        for name, (dtype, *shape) in layout.items():
            values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
            if len(shape) > 1:
                values = values / np.sqrt(np.prod(shape[1:]))
            else:
                values = 0.1 * values + name.endswith(("running_var", "weight"))
            tensors[name] = np.asarray(np.abs(values) if "int" in dtype else values).astype(dtype)
        save_file(tensors, Path(folder, file))
    card = Path(folder, "config.yaml")
    for file, checksum in yaml.safe_load(card.read_text()).get("checksums", {}).items():
        remade = hashlib.sha256(Path(folder, file).read_bytes()).hexdigest()
        card.write_text(card.read_text().replace(checksum, remade))


@pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)
def test_a_saved_study_shows_exports_reports_and_resumes(version, weights):
    Path("studies/old").mkdir(parents=True)
    with closing(sqlite3.connect("studies/old/study.db")) as database:
        database.executescript((version / "study.sql").read_text())
    study, expected = pcsearch.open_study(), json.loads((version / "expected.json").read_text())
    assert [trial.scores.fold_f1 for trial in study.trials()] == expected["fold_f1"]
    exported, saved = pcsearch.export(study, "best.yaml"), Candidate.load(version / "config.yaml")
    assert exported == saved.changed(task=saved.task or exported.task)
    assert study.settings.space == load_space(version / "space.yaml")
    pcsearch.report(study, "report.html", images=False)
    write_noise("noise")
    assert len(pcsearch.run("noise", study="old", trials=3, weights=weights).trials()) == 4


@pytest.mark.parametrize("version", MODELS, ids=lambda folder: str(folder.relative_to(SAVED)))
def test_a_saved_model_predicts_what_it_did(version):
    restore_model(version, "model")
    write_noise("noise")
    model = pcsearch.load_model("model", device="cpu")
    expected = json.loads((version / "expected.json").read_text())["probabilities"]
    np.testing.assert_allclose(model.predict("noise").probabilities, expected, atol=1e-5)
    assert model.evaluate("noise")["images"] == 12


def test_a_newer_model_is_refused_clearly():
    restore_model(VERSIONS[-1], "model")
    card = Path("model/config.yaml")
    card.write_text(card.read_text().replace(f"version: {FORMAT_VERSION}", "version: 99"))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        pcsearch.load_model("model")
