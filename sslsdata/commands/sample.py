"""`sample`: draws pairs at random, records them, and packs them for reviewers."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from sslsdata.commands import Step
from sslsdata.corpus.footage.leaks import compare
from sslsdata.corpus.footage.lists import corpus_options
from sslsdata.corpus.footage.overlaps import Coverage
from sslsdata.errors import UsageError
from sslsdata.exports.options import Filters
from sslsdata.exports.selection import Part, require_fresh_pairs, select
from sslsdata.messages import Outcome, counted
from sslsdata.review.pages import PAGE, write_folders
from sslsdata.review.samples import FILE, SampleOptions, draw_sample, read_samples, write_samples
from sslsdata.runner.workers import ProcessOptions, Workers
from sslsdata.store.workspace import Workspace

OPTIONS = (SampleOptions, ProcessOptions)
HELP = """\
Each reviewer gets a folder with a page and footage. Give `import-corrections` the files that they save, and
`evaluate` says how many pairs are right. From 50 answers, confidences are calibrated too."""


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(partial(sample_pairs, options=SampleOptions.of(given), workers=ProcessOptions.of(given).chosen()))


def sample_pairs(workspace: Workspace, options: SampleOptions, workers: Workers) -> Outcome:
    # Footage leaves the workspace as in an export, so a video that has been excluded since the cut must not be drawn.
    require_fresh_pairs(part := Part.of(workspace))
    if not part.provenance.method:
        raise UsageError(f"These pairs will change at the next cut. Run {workspace.command('segment-corpus')} first.")
    earlier, excluded = read_samples(workspace), Coverage({})
    if corpus_options(workspace).exclude:
        select([part], Filters(), workers)
        excluded = compare([(workspace, part.pieces)], None)[1][0].frames
        part.pairs = [item.pair for item in part.items]
    sample = draw_sample(part.pairs, part.pieces, part.provenance, options, len(earlier) + 1)
    how = f"with --seed {sample.seed}" if sample.is_random else "the least confident first"
    lines = [f"Drew {len(sample.pairs):,} of {counted(sample.population, 'unreviewed pair')}, {how}."]
    if any(piece.has_video for piece in part.pieces):
        folders, failures = write_folders(workspace, sample, part.pieces, options.context, excluded, workers)
        lines += [f"  No footage of {video}: {reason}" for video, reason in failures.items()]
        lines += ["Mend those videos and draw again, or the estimate leaves them out."] if failures else []
        lines += ["", f"Send each reviewer a folder. They open its {PAGE}, and send back the file that it saves."]
        for folder, share in zip(folders, sample.shares().values(), strict=True):
            megabytes = sum(file.stat().st_size for file in folder.rglob("*")) / 1e6
            lines.append(f"  {workspace.shown(folder)}: {counted(len(share), 'pair')}, {megabytes:,.1f} MB")
    else:
        failures = {}
        lines.append("The corpus has no video, so there is no folder to send. docs/files.md gives the form of answers.")
    write_samples(workspace, [*earlier, sample])
    lines += [
        "",
        f"Sample:    {workspace.shown(FILE)}",
        f"Then run {workspace.command('import-corrections FILE')} for the files that they save"
        + f", and {workspace.command('evaluate')}" * sample.is_random
        + ".",
    ]
    return Outcome(tuple(lines), len(failures))
