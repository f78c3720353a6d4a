"""The options of `train --model sign-tagger`. Those without help share their flag with the other models'."""

from dataclasses import dataclass
from pathlib import Path

from sslsdata.errors import UsageError
from sslsdata.options import Options, option

SIGN_TAGGER = "sign-tagger"


@dataclass(frozen=True, kw_only=True)
class TaggerOptions(Options):
    model: str = option(SIGN_TAGGER, choices=(SIGN_TAGGER,))
    signs: Path | None = option(None, "sign-tagger: a table of sign spans, or a folder of ELAN files.")
    tier: str | None = option(
        None, "sign-tagger: the tiers of glosses. * is a wildcard.  [default: SIGN]", metavar="NAME"
    )
    width: int = option(64, least=4, most=4096)
    layers: int = option(2, least=1, most=24)
    epochs: int = option(4, least=1)
    cpu_minutes: float | None = option(None, least=0.001)
    batch_size: int = option(16, least=1, most=4096)
    learning_rate: float = option(3e-3, least=0, most=1)
    seed: int = option(0, least=0, most=2**32 - 1)
    gpus: int | None = option(None, least=0)
    out: str | None = option(None)

    def check(self) -> None:
        if self.signs is None:
            raise UsageError(
                "The sign tagger needs --signs: a table of video, start and end, or a folder of ELAN files."
            )
        if self.width % 4:
            raise UsageError(f"--width is {self.width}, but must be a multiple of 4, the number of attention heads.")
