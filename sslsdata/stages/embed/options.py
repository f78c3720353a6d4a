"""The options of `embed-captions`."""

from dataclasses import dataclass

from sslsdata.models.architecture import DEFAULT_TEXT_MODEL
from sslsdata.options import Options, option


@dataclass(frozen=True, kw_only=True)
class EmbedOptions(Options):
    model: str | None = option(
        None, f"A model hub id or a folder.  [default: the one last used, or else {DEFAULT_TEXT_MODEL}]", metavar="NAME"
    )
    gpus: int | None = option(None, "0 keeps the model off the GPU. It uses one at most.", least=0, keyed=False)
