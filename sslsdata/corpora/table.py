"""The corpora. Each is a module with a function `read(options, measure)` that gives a `Corpus`."""

from dataclasses import dataclass

from sslsdata.corpora.folder.options import CaptionOptions
from sslsdata.options import declared


@dataclass(frozen=True)
class CorpusKind:
    """`options` are those of BuildOptions that not every corpus takes.

    One that `has_tables` of its sentences can be counted without its videos, and a dry run gives it no `measure`.
    The other kind takes a `ReadTracks` too.
    """

    module: str
    options: tuple[str, ...]
    has_tables: bool = True


_CAPTIONS = tuple(each.name for each in declared(CaptionOptions))
CORPORA = {
    "phoenix": CorpusKind("phoenix", ("grouping", "splits")),
    "how2sign": CorpusKind("how2sign", ("max_seconds", "splits")),
    "openasl": CorpusKind("openasl", ("max_seconds", "splits")),
    "bobsl": CorpusKind("bobsl", ("splits",)),
    "folder": CorpusKind("folder.read", (*_CAPTIONS, "labelled"), has_tables=False),
}
