"""The options of `tokenize-signs`."""

from dataclasses import dataclass
from pathlib import Path

from sslsdata.errors import UsageError
from sslsdata.options import Options, option

# The SAGE supplement's length for a stretch without signs.
FALLBACK_FRAMES = 10


@dataclass(frozen=True, kw_only=True)
class TokenizeOptions(Options):
    tags: Path | None = option(None, "Another tool's signs: a folder of .npy tags or ELAN files, or a table.")
    tier: str | None = option(None, "The tier of those ELAN files. * is a wildcard.  [default: SIGN]", metavar="NAME")
    tagger: str | None = option(None, "A trained sign tagger.  [default: the workspace's, if any]", metavar="PATH|none")
    fallback_frames: int = option(FALLBACK_FRAMES, "Divide stretches without signs this finely.", least=1)
    examples: int = option(8, "Pairs to show as filmstrips in the report.", least=0, most=200)
    show: tuple[str, ...] = option((), "Also show this pair there. It may be repeated.", metavar="ID")
    gpus: int | None = option(None, "0 keeps the tagger off the GPU. It uses one at most.", least=0, keyed=False)

    def check(self) -> None:
        if self.tags and self.tagger:
            raise UsageError("--tags and --tagger are two sources of tags. Give one.")
        if self.tier and not self.tags:
            raise UsageError("--tier is the tier of the ELAN files that --tags names.")
