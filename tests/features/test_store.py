import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from hypothesis import given, strategies as st

from pcsearch import InputError
from pcsearch.cache import stored_files
from pcsearch.features.resident import Resident
from pcsearch.features.store import FeatureStore


def tensor(number, size=64):
    return torch.full((1 + number % 3, size), number, dtype=torch.bfloat16)


@given(st.lists(st.integers(1, 400), min_size=1, max_size=30))
def test_whatever_is_read_is_right_and_the_folder_is_bounded(tmp_path_factory, sizes):
    folder = tmp_path_factory.mktemp("store")
    store = FeatureStore(folder, limit=8000)
    tensors = {str(number): tensor(number, size) for number, size in enumerate(sizes)}
    for digest, values in tensors.items():
        store.write("key", {digest: values})
        assert torch.equal(store.read("key", [digest])[digest], values)
        assert sum(file.size for file in stored_files(folder)) <= 8000
    kept = FeatureStore(folder).read("key", tensors)
    assert all(torch.equal(values, tensors[digest]) for digest, values in kept.items())


def test_what_was_used_longest_ago_goes_first(tmp_path):
    store = FeatureStore(tmp_path, limit=3000)
    for age, key in ((300, "read"), (200, "unread")):
        store.write(key, {"image": tensor(0, 500)})
        os.utime(next(tmp_path.glob(f"{key}/*")), (time.time() - age,) * 2)
    store.read("read", ["image"])
    store.write("new", {"image": tensor(0, 500)})
    assert {folder.name for folder in tmp_path.iterdir()} == {"read", "new"}


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-4] + bytes(4)])
def test_a_damaged_file_is_never_used(damage, tmp_path):
    FeatureStore(tmp_path).write("key", {"image": tensor(5)})
    (file,) = tmp_path.glob("key/*")
    file.write_bytes(damage(file.read_bytes()))
    store = FeatureStore(tmp_path)
    assert store.read("key", ["image"]) == {}
    store.write("key", {"image": tensor(5)})
    assert torch.equal(store.read("key", ["image"])["image"], tensor(5))


def test_one_worker_finds_what_another_wrote_since_it_last_looked(tmp_path):
    first, second = FeatureStore(tmp_path), FeatureStore(tmp_path)
    assert first.read("key", ["image"]) == {}
    second.write("key", {"image": tensor(1)})
    assert list(first.read("key", ["image", "other"])) == ["image"]


def test_a_kill_while_writing_leaves_nothing_that_is_read(tmp_path):
    script = (
        "import os, pathlib, signal, torch; from pcsearch.features.store import FeatureStore;"
        "store = FeatureStore(pathlib.Path('store')); store.write('key', {'a': torch.ones(1, 9)});"
        "pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL);"
        "store.write('key', {'b': torch.ones(1, 9)})"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    store = FeatureStore(Path("store"))
    assert list(store.read("key", ["a", "b"])) == ["a"]
    (abandoned,) = Path("store").glob("key/*.unfinished")
    os.utime(abandoned, (0, 0))
    store.write("key", {"b": torch.ones(1, 9)})
    assert not abandoned.exists()


def test_an_unwritable_store_only_forgets(tmp_path):
    (tmp_path / "file").touch()
    store = FeatureStore(tmp_path / "file")
    store.write("key", {"image": tensor(1)})
    assert store.read("key", ["image"]) == {}


def test_the_cache_command_shows_and_clears_features_and_nothing_else(cli, monkeypatch):
    monkeypatch.setenv("PCSEARCH_CACHE", "cache")
    FeatureStore().write("key", {"image": torch.ones(1, 500_000)})
    Path("cache/features/key/mine.safetensors").touch()
    assert "Features: 1 files, 2.0 MB" in cli("cache")[1]
    assert cli("cache", "--clear")[0] == 0
    assert [file.name for file in Path("cache").rglob("*.*")] == ["mine.safetensors"]
    monkeypatch.setenv("PCSEARCH_CACHE_GB", "lots")
    with pytest.raises(InputError, match="number of gigabytes"):
        FeatureStore()


def test_resident_values_are_bounded_and_the_last_used_stay():
    resident = Resident(10)
    for key in "abc":
        resident.put(key, key, 4)
        resident.get("a")
    assert [resident.get(key) for key in "abc"] == ["a", None, "c"] and resident.used == 8
