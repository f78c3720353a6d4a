"""Token vectors of captions: for each text model, a folder of Parquet shards that are keyed by a hash of the text."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sslsdata.errors import UsageError
from sslsdata.store.files import replacing
from sslsdata.store.keys import key_of, safe_name
from sslsdata.store.parquet import open_table, versioned
from sslsdata.store.workspace import Workspace

SENTENCES_PER_SHARD = 1024
# A row group is the least that Parquet reads at once.
_SENTENCES_PER_GROUP = 8
_OPEN_SHARDS = 32
_KEY = "S32"
_VECTOR = np.dtype("<f2")
# `vectors` is raw bytes, tokens by dimensions. A list column takes many times as long to decode.
_SCHEMA = pa.schema({"key": pa.string(), "text": pa.string(), "tokens": pa.int32(), "vectors": pa.binary()})


class EmbeddingStore:
    """Reads any sentence in about a millisecond, and keeps only keys in memory. It can be handed to a worker."""

    def __init__(self, workspace: Workspace, model: str) -> None:
        self.workspace, self.model = workspace, model
        self.folder = workspace.root / "embeddings" / safe_name(model)
        self._open: Callable[[Path], pq.ParquetFile] = lru_cache(_OPEN_SHARDS)(open_table)
        self._group = lru_cache(2)(self._read_group)

    def __reduce__(self) -> tuple[type, tuple[Workspace, str]]:
        return EmbeddingStore, (self.workspace, self.model)

    def missing(self, texts: Iterable[str]) -> list[str]:
        """The texts that have no vectors yet, each once and in the order given."""
        return [text for text in dict.fromkeys(texts) if self._find(text) is None]

    def read(self, text: str) -> np.ndarray:
        """Float16, tokens by dimensions."""
        if (found := self._find(text)) is None:
            raise UsageError(
                f"The caption {text!r} has no embedding. Run `sslsdata embed-captions --model {self.model}`."
            )
        group, row = divmod(found[1], _SENTENCES_PER_GROUP)
        table = self._group(found[0], group)
        return np.frombuffer(table["vectors"][row].as_py(), _VECTOR).reshape(table["tokens"][row].as_py(), -1)

    def write(self, texts: Sequence[str], vectors: Sequence[np.ndarray]) -> None:
        """Commits one shard."""
        keys = list(map(_key, texts))
        columns = [keys, texts, list(map(len, vectors)), [array.astype(_VECTOR).tobytes() for array in vectors]]
        with replacing(self.folder / f"shard-{key_of('shard', keys)[:16]}.parquet") as partial:
            pq.write_table(
                pa.table(columns, schema=versioned(_SCHEMA, model=self.model)),
                partial,
                row_group_size=_SENTENCES_PER_GROUP,
                compression="none",
                use_dictionary=False,
                write_statistics=False,
            )
        vars(self).pop("_index", None)

    @cached_property
    def _index(self) -> tuple[list[Path], np.ndarray, np.ndarray]:
        """The shards, all keys in order, and for each key its shard and row."""
        shards = sorted(self.folder.glob("shard-*.parquet"))
        keys, places = [np.empty(0, _KEY)], [np.empty((0, 2), int)]
        for number, shard in enumerate(shards):
            keys.append(np.array(self._open(shard).read(["key"], use_threads=False)["key"].to_pylist(), _KEY))
            places.append(np.stack([np.full(len(keys[-1]), number), np.arange(len(keys[-1]))], axis=1))
        order = np.argsort(all_keys := np.concatenate(keys))
        return shards, all_keys[order], np.concatenate(places)[order]

    def _find(self, text: str) -> tuple[Path, int] | None:
        shards, keys, places = self._index
        position = int(keys.searchsorted(key := _key(text).encode()))
        if position == len(keys) or keys[position] != key:
            return None
        return shards[places[position, 0]], int(places[position, 1])

    def _read_group(self, shard: Path, group: int) -> pa.Table:
        return self._open(shard).read_row_group(group, ["tokens", "vectors"], use_threads=False)


def _key(text: str) -> str:
    return key_of("text", text)
