import pytest
import torch
from hypothesis import given, strategies as st

from pcsearch.training.cache import TensorCache


@given(st.lists(st.integers(1, 40), min_size=1, max_size=60))
def test_whatever_is_kept_is_right_and_memory_is_bounded(sizes):
    cache = TensorCache(memory_bytes=100, disk_bytes=250)
    tensors = [torch.full((size,), key, dtype=torch.bfloat16) for key, size in enumerate(sizes)]
    for key, tensor in enumerate(tensors):
        cache.put(key, tensor)
        assert cache.resident_bytes <= 100
    kept = {key: cache.get(key) for key in range(len(sizes)) if key in cache}
    assert all(torch.equal(found, tensors[key]) for key, found in kept.items())
    assert set(range(len(sizes))[-3:]) <= set(kept)
    assert sum(found.nbytes for found in kept.values()) <= 350


def test_an_unwritable_disk_only_forgets(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PCSEARCH_CACHE", str(tmp_path / "file"))
    cache = TensorCache(memory_bytes=4, disk_bytes=100)
    cache.put("old", torch.ones(1))
    cache.put("new", torch.ones(1))
    assert cache.get("old") is None and cache.get("new") == pytest.approx(1)
