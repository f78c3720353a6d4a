"""The corpora. Each is a module with a function `read(options, measure)` that gives a `Corpus`."""

from dataclasses import dataclass

from sslsdata.corpora.folder.options import CaptionOptions
from sslsdata.options import declared


@dataclass(frozen=True)
class CorpusKind:
    """`options` are those of BuildOptions that not every corpus takes.

    One that `has_tables` of its sentences can be counted without its videos, and a dry run gives it no `measure`.
    The other kind takes a `ReadTracks` too. `licence` is the one under which its makers publish it.
    """

    module: str
    options: tuple[str, ...]
    has_tables: bool = True
    licence: str | None = None


_CAPTIONS = tuple(each.name for each in declared(CaptionOptions))
CORPORA = {
    "phoenix": CorpusKind("phoenix", ("grouping",), licence="CC BY-NC-SA 3.0"),
    "how2sign": CorpusKind("how2sign", ("max_seconds",), licence="CC BY-NC 4.0"),
    "openasl": CorpusKind("openasl", ("max_seconds",), licence="CC BY-NC-ND 4.0"),
    "bobsl": CorpusKind("bobsl", ()),
    "folder": CorpusKind("folder.read", (*_CAPTIONS, "labelled"), has_tables=False),
}
