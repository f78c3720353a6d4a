"""Token vectors of captions: for each text model, a folder of Parquet shards that are keyed by a hash of the text."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sslsdata.errors import UsageError
from sslsdata.store.checksums import Checksums
from sslsdata.store.keys import key_of, safe_name
from sslsdata.store.parquet import DamagedTableError, metadata_of, open_table, read_rows, write_table
from sslsdata.store.workspace import Workspace

SENTENCES_PER_SHARD = 1024
# A row group is the least that Parquet reads at once.
_SENTENCES_PER_GROUP = 8
_OPEN_SHARDS = 32
_SHARDS = f"shard-{'[0-9a-f]' * 16}.parquet"
_VECTOR = np.dtype("<f2")
# `vectors` is raw bytes, tokens by dimensions. A list column takes many times as long to decode.
_SCHEMA = pa.schema({"key": pa.string(), "text": pa.string(), "tokens": pa.int32(), "vectors": pa.binary()})


class EmbeddingStore:
    """Reads any sentence in about a millisecond, and keeps only keys in memory. It can be handed to a worker."""

    def __init__(self, workspace: Workspace, model: str) -> None:
        self.workspace, self.model = workspace, model
        self.folder = workspace.root / "embeddings" / safe_name(model)
        self._open: Callable[[Path], pq.ParquetFile] = lru_cache(_OPEN_SHARDS)(
            partial(pq.ParquetFile, page_checksum_verification=True)
        )
        self._group = lru_cache(2)(self._read_group)

    def __reduce__(self) -> tuple[type, tuple[Workspace, str]]:
        return EmbeddingStore, (self.workspace, self.model)

    def missing(self, texts: Iterable[str]) -> list[str]:
        """The texts that have no vectors yet, each once and in the order given."""
        return [text for text in dict.fromkeys(texts) if key_of("text", text) not in self._index]

    def read(self, text: str) -> np.ndarray:
        """Float16, tokens by dimensions."""
        if not (found := self._index.get(key_of("text", text))):
            raise UsageError(
                f"The caption {text!r} has no embedding. Run `sslsdata embed-captions --model {self.model}`."
            )
        group, row = divmod(found[1], _SENTENCES_PER_GROUP)
        table = self._group(found[0], group)
        return np.frombuffer(table["vectors"][row].as_py(), _VECTOR).reshape(table["tokens"][row].as_py(), -1)

    def drop_damaged(self) -> None:
        """Reads every shard. Call it only while holding the workspace's lock."""
        with Checksums(self.workspace, "embeddings", thorough=True) as checksums:
            for name in map(checksums.name_of, sorted(self.folder.glob(_SHARDS))):
                if not checksums.is_sound(name, _can_be_read):
                    checksums.remove(name)
        vars(self).pop("_index", None)

    def write(self, texts: Sequence[str], vectors: Sequence[np.ndarray]) -> None:
        """Commits one shard."""
        keys = [key_of("text", text) for text in texts]
        columns = [keys, texts, list(map(len, vectors)), [array.astype(_VECTOR).tobytes() for array in vectors]]
        shard = self.folder / f"shard-{key_of('shard', keys)[:16]}.parquet"
        write_table(
            shard,
            pa.table(columns, schema=_SCHEMA),
            {"model": self.model},
            row_group_size=_SENTENCES_PER_GROUP,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
        )
        with Checksums(self.workspace, "embeddings") as checksums:
            checksums.note(checksums.name_of(shard))
        vars(self).pop("_index", None)

    @cached_property
    def _index(self) -> dict[str, tuple[Path, int]]:
        """By key, the shard and the row."""
        with Checksums(self.workspace, "embeddings") as checksums:
            shards = sorted(self.folder.glob(_SHARDS))
            sound = [shard for shard in shards if checksums.is_sound(checksums.name_of(shard), _can_be_read)]
        return {row["key"]: (shard, at) for shard in sound for at, row in enumerate(read_rows(shard, ["key"]))}

    def _read_group(self, shard: Path, group: int) -> pa.Table:
        try:
            return self._open(shard).read_row_group(group, ["tokens", "vectors"], use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise UsageError(
                f"{shard} cannot be read ({error}). Run `sslsdata embed-captions --model {self.model}`."
            ) from None


def embedded_models(workspace: Workspace) -> list[str]:
    """The text models that have vectors in the workspace, whichever command made them."""
    models = []
    for folder in sorted(workspace.root.glob("embeddings/*/")):
        for shard in folder.glob(_SHARDS):
            with suppress(DamagedTableError), open_table(shard) as file:
                models.append(metadata_of(file)["model"])
                break
    return models


def _can_be_read(shard: Path) -> bool:
    with suppress(DamagedTableError), open_table(shard) as file:
        return file.read(use_threads=False).num_rows > 0
    return False
