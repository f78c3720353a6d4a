import numpy as np
import pytest
import webdataset

from sslsdata.store import shards
from sslsdata.store.shards import Sample, write_shards
from sslsdata.store.workspace import Workspace


def read_index(folder):
    return shards.read_index(Workspace(folder), folder)


def samples(keys):
    return [Sample(key, np.full((len(key), 3), ord(key[0]), np.float16), {"name": key}) for key in keys]


def keys_in_tars(folder):
    tars = sorted(map(str, folder.glob("*.tar")))
    return sorted(sample["__key__"] for sample in webdataset.WebDataset(tars, shardshuffle=False))


def test_samples_are_read_by_offset_and_by_webdataset(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_BYTES", 4000)
    written = {sample.key: sample for sample in samples(["a", "b" * 150, "cc", "ddd", "e"])}
    write_shards(tmp_path, written.values())

    tars = sorted(map(str, tmp_path.glob("*.tar")))
    streamed = {sample["__key__"]: sample for sample in webdataset.WebDataset(tars, shardshuffle=False).decode()}
    index = read_index(tmp_path)
    assert len(tars) > 1
    assert streamed.keys() == index.keys() == written.keys()
    for key, sample in written.items():
        assert index[key].read().tolist() == streamed[key]["npy"].tolist() == sample.array.tolist()
        assert index[key].metadata == streamed[key]["json"] == sample.metadata


def test_a_write_that_stops_leaves_nothing(tmp_path):
    def failing():
        yield from samples("ab")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_shards(tmp_path, failing())
    assert not list(tmp_path.iterdir())


def test_a_tar_without_its_index_is_not_done(tmp_path):
    write_shards(tmp_path, samples("ab"))
    next(tmp_path.glob("*.parquet")).unlink()
    assert read_index(tmp_path) == {}


def test_pruning_leaves_each_wanted_sample_once_and_the_users_files(tmp_path):
    for keys in ("abc", "cd", "e"):
        write_shards(tmp_path, samples(keys))
    (tmp_path / "shard-mine.txt").touch()
    shards.prune(Workspace(tmp_path), tmp_path, lambda entry: entry.key not in "be")
    assert keys_in_tars(tmp_path) == sorted(read_index(tmp_path)) == ["a", "c", "d"]
    assert (tmp_path / "shard-mine.txt").exists()
