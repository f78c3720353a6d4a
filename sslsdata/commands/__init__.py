"""The commands, which the command line, pipeline files and the Python API share.

Each is the module of its name, and is imported only when it is wanted. It offers:

    OPTIONS         its classes of options, which are also its keys in a pipeline file
    ARGUMENTS       a class of those that only the command line takes, if there are any
    HELP            what --help says below the summary
    prepare(given)  checks the options that the user gave, and returns the `Step` that does the work
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from sslsdata.messages import Outcome

if TYPE_CHECKING:
    from sslsdata.store.workspace import Workspace

SUMMARIES = {
    "demo": "Make a small synthetic corpus and cut it, in a workspace of its own.",
    "segment-corpus": "The main job: cut captioned videos into one clip per sentence, pairs.parquet and report.html.",
    "status": "Show what is done, stale or failed, and why.",
    "sample": "Draw N pairs at random for signers to check, to measure accuracy on your own videos.",
    "import-corrections": "Take a signer's corrections back, and cut again around them.",
    "evaluate": "Score the pairs against true times, or by a reviewed sample.",
    "export": "Write the pairs for a trainer, as subtitles, or for ELAN, with a data card.",
    "clean": "Delete the clips and features that the corpus and its pairs no longer need.",
    "run": "Carry out every stage of a pipeline file.",
    "build-benchmark": "Group or chunk a corpus into pieces, with splits and boundary labels.",
    "extract-features": "Compute visual features for the workspace's corpus.",
    "embed-captions": "Store a text model's token vectors for every caption.",
    "train": "Train a model on the train split, and keep the epoch that is best on dev.",
    "tokenize-signs": "Divide each pair into signs, and average its features over each, as in SAGE.",
    "probe-translation": "Train a small translator on the pairs, to learn whether they help.",
    "paper-tables": "Print the SignBD paper's Tables 2 to 7 and its beta sweep for this corpus, as Markdown.",
}


@dataclass(frozen=True)
class Step:
    """A command's work, with its options already checked. One that `creates` the workspace may be given a new one."""

    work: Callable[["Workspace"], Outcome]
    creates: bool = False
    locks: bool = True

    def carry_out(self, workspace: "Workspace") -> Outcome:
        with workspace.locked(create=self.creates) if self.locks else nullcontext():
            return self.work(workspace)


def load_command(name: str) -> ModuleType:
    return import_module(f"sslsdata.commands.{name.replace('-', '_')}")
