"""The options of `probe-translation`."""

from dataclasses import dataclass

from sslsdata.errors import UsageError
from sslsdata.export.options import SourceOptions
from sslsdata.options import Options, option
from sslsdata.records import SPLITS

HEADS = 4


@dataclass(frozen=True, kw_only=True)
class TranslatorOptions(Options):
    steps: int = option(3000, "Batches to learn from.", least=1)
    cpu_minutes: float | None = option(None, "Stop sooner, once a model has used this much CPU time.", least=0.001)
    tokens: bool = option(False, "Translate from signs, found as `tokenize-signs` last did, in place of frames.")
    width: int = option(128, "Channels in each layer.", least=2 * HEADS, most=4096)
    layers: int = option(2, "Layers in the encoder, and in the decoder.", least=1, most=24)
    batch_size: int = option(16, "Pairs in a batch, for each process.", least=1)
    learning_rate: float = option(2e-3, "For Adam, at its peak.", least=0)
    seed: int = option(0, "Seeds all chance.", least=0, most=2**32 - 1)
    gpus: int | None = option(None, "GPUs to use, one process each.  [default: all there are]", least=0, keyed=False)
    processes: int = option(1, "Without GPUs, train in this many processes.", least=1, most=1024, keyed=False)

    def check(self) -> None:
        if self.width % HEADS:
            raise UsageError(f"--width is {self.width}, but must be a multiple of {HEADS}, the attention's heads.")


@dataclass(frozen=True, kw_only=True)
class ProbeOptions(TranslatorOptions, SourceOptions):
    splits: tuple[str, ...] = option((), "Score this split.  [default: test]", choices=SPLITS, flag="split")
    json: bool = option(False, "Print the scores as JSON.", keyed=False)

    def check(self) -> None:
        TranslatorOptions.check(self)
        SourceOptions.check(self)
        if len(set(self.splits)) > 1:
            raise UsageError("--split names the one split that is scored.")

    @property
    def scored_split(self) -> str:
        return self.splits[0] if self.splits else "test"

    @property
    def needs_text(self) -> bool:
        return True

    @property
    def translator(self) -> TranslatorOptions:
        return TranslatorOptions.of(vars(self))
