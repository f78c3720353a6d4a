"""`embed-captions`: stores token vectors for every sentence of the corpus."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.commands import Step
from sslsdata.features.embeddings import DEFAULT_TEXT_MODEL, embed_texts, text_model_of
from sslsdata.messages import Outcome
from sslsdata.options import Options, option
from sslsdata.store.embeddings import EmbeddingStore
from sslsdata.store.pieces import read_pieces
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class EmbedOptions(Options):
    model: str | None = option(
        None, f"A model hub id or a folder.  [default: the one last used, or else {DEFAULT_TEXT_MODEL}]", metavar="NAME"
    )
    gpus: int | None = option(None, "0 keeps the model off the GPU. It uses one at most.", least=0, keyed=False)


OPTIONS = (EmbedOptions,)
HELP = ""


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(partial(embed_captions, options=EmbedOptions.of(given)))


def embed_captions(workspace: Workspace, options: EmbedOptions) -> Outcome:
    pieces = read_pieces(workspace)
    model = options.model or text_model_of(workspace)
    if (folder := Path(model).expanduser()).is_dir():
        model = str(folder.resolve())
    EmbeddingStore(workspace, model).drop_damaged()
    outcome = embed_texts(workspace, model, (text for piece in pieces for text in piece.texts), gpus=options.gpus)
    workspace.remember(text_model=model)
    return replace(outcome, lines=outcome.lines or (f"Embedded 0 sentences with {model}: all were up to date.",))
