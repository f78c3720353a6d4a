"""The table of commands, which the command line and pipeline files both read. It imports no work, only options."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pkgutil import resolve_name
from typing import Any

from sslsdata.backbones.options import ExtractOptions
from sslsdata.corpora.options import BuildOptions, ReadingOptions
from sslsdata.corrections.options import CorrectionOptions
from sslsdata.corrections.samples.options import SampleOptions
from sslsdata.export.formats.table import FORMATS
from sslsdata.export.options import ExportOptions
from sslsdata.options import Options
from sslsdata.outcome import Outcome
from sslsdata.runner.options import ProcessOptions, WorkerOptions
from sslsdata.signs.options import TokenizeOptions
from sslsdata.signs.tagger.options import TaggerOptions
from sslsdata.stages.embed.options import EmbedOptions
from sslsdata.stages.evaluate.options import EvaluateOptions
from sslsdata.stages.segment.options import SegmentOptions
from sslsdata.store.workspace import Workspace
from sslsdata.training.options import TrainOptions
from sslsdata.translation.options import ProbeOptions

Step = Callable[[Workspace], Outcome]


@dataclass(frozen=True)
class Command:
    """`function` takes a workspace and the first class of `options`, and `workers` if the last class is for them.

    One without `help` has a command line of its own, in cli/commands.py.
    """

    function: str
    options: tuple[type[Options], ...]
    help: str = ""
    in_pipelines: bool = True

    def prepare(self, given: Mapping[str, Any], **arguments: Any) -> Step:
        """Checks the options, and leaves only the work to do."""
        if issubclass(last := self.options[-1], ProcessOptions):
            # Only `run` gives --gpus to a command that has no use for it.
            arguments["workers"] = WorkerOptions.of(given if last is WorkerOptions else {**given, "gpus": 0}).chosen()
        if "options" not in arguments:
            arguments["options"] = self.options[0].of(given)
        return partial(resolve_name(f"sslsdata.{self.function}"), **arguments)


_FORMATS = "\n".join(f"        {name:<13}{kind.purpose}" for name, kind in FORMATS.items())
# A pipeline's steps run in this order.
COMMANDS = {
    "build-benchmark": Command("pipeline.build:build_benchmark", (BuildOptions, WorkerOptions)),
    "extract-features": Command(
        "pipeline.extract:extract_from_corpus",
        (ExtractOptions, WorkerOptions),
        """Compute visual features for the workspace's corpus.

        Features that are already stored are kept, so a stopped run goes on where it was.""",
    ),
    "embed-captions": Command(
        "stages.embed.stage:embed_captions", (EmbedOptions,), "Store BERT's token vectors for every caption."
    ),
    "train": Command("pipeline.train:train_model", (TrainOptions, TaggerOptions)),
    "segment-corpus": Command("pipeline.segment:cut_corpus", (SegmentOptions, ReadingOptions, WorkerOptions)),
    "sample": Command(
        "pipeline.sample:sample_pairs",
        (SampleOptions, ProcessOptions),
        """Draw N pairs at random for signers to check, to measure accuracy on your own videos.

        Each reviewer gets a folder with a page and footage. Give `import-corrections` the files that they save, and
        `evaluate` says how many pairs are right. From 50 answers, confidences are calibrated too.""",
        in_pipelines=False,
    ),
    "import-corrections": Command(
        "pipeline.corrections:import_corrections",
        (CorrectionOptions, WorkerOptions),
        """Take a signer's corrections back, and cut again around them.

        PATH is a file saved from report.html, an ELAN file, or a folder of them. A corrected span stays fixed in every
        later run, and `train` uses it as a label. Deleting an exported annotation in ELAN rejects its pair.""",
        in_pipelines=False,
    ),
    "evaluate": Command(
        "pipeline.evaluate:evaluate",
        (EvaluateOptions,),
        "Score the pairs against true times, or by a reviewed sample.\n\nThe result also goes into the report.",
    ),
    "tokenize-signs": Command(
        "pipeline.tokenize:tokenize_signs",
        (TokenizeOptions, ProcessOptions),
        """Divide each pair into signs, and average its features over each, as in SAGE.

        Tags come from --tags, from a tagger that `sslsdata train --model sign-tagger` made, or else from a built-in
        rule on changes in the features. `sslsdata export --tokens` writes the result. See docs/signs.md.""",
    ),
    "export": Command(
        "export.stage:export_pairs",
        (ExportOptions, ProcessOptions),
        f"""Write the pairs for a trainer, as subtitles, or for ELAN, with a data card.

        \b
        FORMAT       is for\n{_FORMATS}

        OUT is new, empty or an earlier export of the same selection, which is replaced. Any other export takes
        --overwrite. Files that you added or edited are never lost.""",
    ),
    "probe-translation": Command(
        "translation.probe:probe_translation",
        (ProbeOptions, ProcessOptions),
        """Train a small translator on the pairs, to learn whether they help.

        It learns from the train pairs that `export` would write, and is scored on all of test, whatever the filters.
        With --add it is trained with and without the new pairs. A run that was stopped goes on when the same command is
        given again. See docs/translation.md.""",
    ),
}
