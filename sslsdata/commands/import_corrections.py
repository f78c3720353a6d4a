"""`import-corrections`: adds reviewers' decisions to the log, and then cuts again around them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from sslsdata.commands import Step
from sslsdata.commands.segment_corpus import segment_again
from sslsdata.corpus.ingest import is_as_read
from sslsdata.corpus.options import BuildOptions
from sslsdata.errors import BadFileError, Cause, SslsdataError, UsageError
from sslsdata.messages import Outcome, counted
from sslsdata.options import Options, option
from sslsdata.records import SENTENCE_TIER, Pair, normal_text, to_seconds
from sslsdata.review.decisions import ElanReader, OtherJsonError, Reading, checked, read_review_file
from sslsdata.review.estimate import Agreement, describe_agreement
from sslsdata.review.samples import read_samples
from sslsdata.runner.workers import WorkerOptions, Workers
from sslsdata.store.corrections import (
    REMARKS,
    Correction,
    Finder,
    Unapplied,
    Wait,
    agreed,
    read_corrections,
    resolve,
    write_corrections,
)
from sslsdata.store.pairs import pairs_path, read_pairs
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import read_rejected
from sslsdata.store.workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class CorrectionOptions(Options):
    path: Path | None = option(None, argument=True)
    accept_unchanged: bool = option(False, "ELAN: also fix the annotations that were left as exported.")
    tier: str = option(SENTENCE_TIER, "ELAN: the tier that holds the sentences.")
    reviewer: str | None = option(None, "Who decided, for files that do not say.", metavar="NAME")
    take_back: tuple[str, ...] = option(
        (),
        "Set aside the corrections of a pair, of a video, from an imported file or folder, or all that are `waiting`.",
        metavar="ID|VIDEO|FILE",
    )
    waiting: bool = option(False, "List the corrections that are not in force, and why.")
    same_times: tuple[str, ...] = option(
        (), "Apply the corrections of a replaced video to its new file.", metavar="VIDEO"
    )

    def check(self) -> None:
        if not (self.path or self.take_back or self.same_times or self.waiting):
            raise UsageError("Give PATH: a file saved from report.html, an ELAN file, or a folder of them.")


_MAX_MEGABYTES = 500
_LINES_SHOWN = 30
_FOREIGN_SAMPLE = "it answers a sample that sample.parquet does not hold. Name the workspace that drew it with -w"


OPTIONS = (CorrectionOptions, WorkerOptions)
HELP = """\
PATH is a file saved from report.html, an ELAN file, or a folder of them. A corrected span stays fixed in every
later run, and `train` uses it as a label. Deleting an exported annotation in ELAN rejects its pair."""


def prepare(given: Mapping[str, Any]) -> Step:
    return Step(
        partial(import_corrections, options=CorrectionOptions.of(given), workers=WorkerOptions.of(given).chosen())
    )


def record_corrections(workspace: Workspace, options: CorrectionOptions) -> tuple[Outcome, list[Correction]]:
    """Also gives the decisions that were read, whether or not the log already held them."""
    pairs_path(workspace)
    pieces, stored = read_pieces(workspace), read_corrections(workspace)
    finder, log, outcome = Finder(pieces, stored), list(stored), Outcome()
    for what in options.take_back:
        outcome += _take_back(log, what, finder, resolve(log, pieces)[1])
    for video in options.same_times:
        outcome += _keep_times(log, video, finder)
    reading = _read_all(workspace, options.path, options, finder, log) if options.path else Reading()
    rows = {row.identity: row for row in log}
    decisions = [row for row in reading.corrections if row.verdict != "unchanged"]
    new = [row for row in decisions if row.identity not in rows or rows[row.identity].taken_back]
    for row in reading.corrections:
        rows[row.identity] = replace(rows.get(row.identity, row), taken_back=False)
    if list(rows.values()) != stored:
        write_corrections(workspace, rows.values())
    if options.path:
        outcome += Outcome(_describe(reading, decisions, len(new)), len(reading.problems))
    return outcome, decisions


def describe_corrections(workspace: Workspace, imported: Sequence[Correction], *, lists_all: bool) -> Outcome:
    """How the log fits the corpus. A decision of `imported` that cannot be applied is a failure."""
    applied, unapplied = resolve(read_corrections(workspace), read_pieces(workspace))
    own = {row.identity for row in imported}
    failures = [
        each
        for each in unapplied
        if each.cause is not Wait.DISPUTED and any(row.identity in own for row in each.opinions)
    ]
    fixed = [(each.span, each.correction.span) for each in applied if each.span and each.correction.span]
    lines = [f"In force: {counted(len(fixed), 'fixed span')} and {counted(len(applied) - len(fixed), 'rejection')}."]
    if cut_short := sum(kept.length < decided.length for kept, decided in fixed):
        lines.append(f"Shortened, to fit a later decision or the end of their piece: {cut_short:,}.")
    opinions = [each.opinions for each in applied] + [each.opinions for each in unapplied]
    standing = {row.identity for rows in opinions for row in rows}
    if outranked := sum(
        row.verdict not in ("withdrawn", "undone", *REMARKS) and row.identity not in standing for row in imported
    ):
        lines.append(f"Replaced by a later decision on the same sentence: {outranked:,}.")
    if shared := [bool(agreed(rows)) for rows in opinions if len(rows) > 1]:
        lines.append(f"{describe_agreement(Agreement(len(shared), sum(shared), None, ()))}.")
    lines += _waiting([*dict.fromkeys([*failures, *unapplied])], lists_all=lists_all) if unapplied else []
    return Outcome(tuple(lines), len(failures))


def _waiting(unapplied: Sequence[Unapplied], *, lists_all: bool) -> list[str]:
    return [
        f"Waiting, and so not in force: {counted(len(unapplied), 'correction')}.",
        *listed([f"{each.correction.title}: {each.reason}" for each in unapplied], None if lists_all else _LINES_SHOWN),
        *dict.fromkeys(each.cause.remedy for each in unapplied),
        "--waiting lists all. --take-back ID withdraws one, and --take-back waiting all but the disagreements.",
    ]


def _read_all(
    workspace: Workspace, path: Path, options: CorrectionOptions, finder: Finder, log: Sequence[Correction]
) -> Reading:
    files = _files_at(path)
    pairs = read_pairs(workspace) if any(map(_is_elan, files)) else ()
    elan = ElanReader(finder, pairs, log, tier=options.tier, accept_unchanged=options.accept_unchanged)
    corrections, problems, unchanged, others = [], [], 0, 0
    samples, reviewer = read_samples(workspace), normal_text(options.reviewer or "") or None
    for file in files:
        try:
            if file.stat().st_size > _MAX_MEGABYTES << 20:
                raise BadFileError(f"it is larger than the limit of {_MAX_MEGABYTES} MB")
            reading = elan.read(file.absolute()) if _is_elan(file) else read_review_file(file)
            if {row.sample for row in reading.corrections} - {None, *(sample.name for sample in samples)}:
                reading.problems.append(_FOREIGN_SAMPLE)
                reading.corrections.clear()
            reading = checked(reading, finder, samples)
        except (BadFileError, OSError) as error:
            if isinstance(error, OtherJsonError) and path.is_dir():
                others += 1
                continue
            reading = Reading(problems=[str(error)])
        corrections += [
            replace(row, source=_source(file), reviewer=row.reviewer or reviewer) for row in reading.corrections
        ]
        problems += [f"{file}: {problem}" for problem in reading.problems]
        unchanged += reading.unchanged
    if others == len(files):
        raise UsageError(f"{path} holds no .eaf file, and no .json file saved from report.html.")
    return Reading(corrections, problems, unchanged)


def _files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise UsageError(
            f"{path} does not exist. Give a file saved from report.html, an .eaf file or a folder of them."
        )
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("*") if file.suffix.lower() in (".eaf", ".json") and file.is_file())
    # macOS leaves a hidden "._NAME" beside each file that it copies.
    return sorted(file for file in files if not file.name.startswith("._"))


def _is_elan(file: Path) -> bool:
    return file.suffix.lower() == ".eaf"


def _source(path: Path) -> str:
    return str(path.resolve()).encode(errors="replace").decode()


def _take_back(log: list[Correction], what: str, finder: Finder, unapplied: Sequence[Unapplied]) -> Outcome:
    source = _source(Path(what))
    waiting = [row for each in unapplied if each.cause is not Wait.DISPUTED for row in each.opinions]
    names = {(row.video, row.name) for row in waiting}

    def is_meant(row: Correction) -> bool:
        if what in (row.video, Path(row.source).name) or Path(row.source).is_relative_to(source):
            return True
        found = finder.find(row)
        if what == "waiting":
            return (isinstance(found, Wait) and (row.video, row.name) in names) or row in waiting
        return what == row.name or (not isinstance(found, Wait) and what in (found[0].video, found[0].ids[found[1]]))

    meant = [number for number, row in enumerate(log) if what and row.verdict != "unchanged" and is_meant(row)]
    if not meant:
        raise UsageError(
            f"--take-back {what}: no correction matches. Give a pair's id, a video's name, or what was imported."
        )
    for number in meant:
        log[number] = replace(log[number], taken_back=True)
    return Outcome((f"Took back {counted(len(meant), 'decision')}. Importing their file again restores them.",))


def _keep_times(log: list[Correction], video: str, finder: Finder) -> Outcome:
    transcript = finder.transcripts.get(video)
    replaced = (number for number, row in enumerate(log) if finder.find(row) is Wait.REPLACED)
    held = [number for number in replaced if finder.transcript_of(log[number]) is transcript]
    if not transcript or not held:
        raise UsageError(f"--same-times {video}: no corrections wait on a replaced video of this name.")
    for number in held:
        log[number] = replace(log[number], recording=transcript.recording, duration=to_seconds(transcript.frames))
    return Outcome((f"Carried {counted(len(held), 'decision')} over to the new {video}.",))


def _describe(reading: Reading, decisions: Sequence[Correction], new: int) -> tuple[str, ...]:
    kinds = ", ".join(
        f"{count:,} {verdict}" for verdict, count in sorted(Counter(d.verdict for d in decisions).items())
    )
    lines = [f"Read {counted(len(decisions), 'decision')}" + (f" ({kinds}), {new:,} new." if decisions else ".")]
    if answers := sum(row.sample is not None and row.verdict not in REMARKS for row in decisions):
        lines.append(f"Answers to a sample: {answers:,}.")
    if reading.unchanged:
        lines.append(
            f"Left unchanged in ELAN, and so not fixed: {counted(reading.unchanged, 'annotation')}. "
            "If they were checked, add --accept-unchanged."
        )
    if reading.problems:
        lines += ["Not imported. Mend these and import again:", *listed(reading.problems)]
    return tuple(lines)


def listed(lines: Sequence[str], most: int | None = _LINES_SHOWN) -> list[str]:
    rest = [f"And {len(lines) - most:,} more."] if most and len(lines) > most else []
    return [f"  {line}" for line in [*lines[:most], *rest]]


def import_corrections(workspace: Workspace, options: CorrectionOptions, workers: Workers) -> Outcome:
    alters_log = options.take_back or options.same_times
    if not (options.path or alters_log):
        waiting = resolve(read_corrections(workspace), read_pieces(workspace))[1]
        return Outcome(tuple(_waiting(waiting, lists_all=True)) if waiting else ("No correction is waiting.",))
    recorded, imported = record_corrections(workspace, options)
    if recorded.failures and not (imported or alters_log):
        return recorded
    before = read_pairs(workspace)
    changes_text = alters_log or any(row.verdict in ("edited", "undone") for row in imported)
    try:
        # Even with nothing new, since an earlier import may have been stopped before its cut.
        cut = segment_again(workspace, workers, is_current=not changes_text and _is_untouched(workspace))
    except SslsdataError as error:
        kept = "The corrections are kept, and the next `sslsdata segment-corpus` applies them. This cut failed:"
        return recorded + Outcome((f"{kept} {error}",), failures=1)
    described = describe_corrections(workspace, imported, lists_all=options.waiting)
    return replace(cut + recorded + described + _lost(workspace, before), next_step=cut.next_step)


def _is_untouched(workspace: Workspace) -> bool:
    """Whether the last cut followed the last reading of the corpus, and none of its files has changed since."""
    cut_at, read_at = ((workspace.root / f"{name}.parquet").stat().st_mtime_ns for name in ("pairs", "pieces"))
    corpus = workspace.recall("corpus", BuildOptions)
    return bool(cut_at >= read_at and corpus and is_as_read(workspace, corpus))


def _lost(workspace: Workspace, before: Sequence[Pair]) -> Outcome:
    """Names the pairs that nobody rejected, and that are gone all the same."""
    present = {pair.id for pair in read_pairs(workspace)}
    rows = (row for rows in read_rejected(workspace).values() for row in rows)
    reasons = {(row.video, row.text): row.reason for row in rows if row.code != Cause.IN_REVIEW}
    lost = [
        f"{pair.video}: {pair.text!r}: {reason}"
        for pair in before
        if pair.id not in present and (reason := reasons.get((pair.video, pair.text)))
    ]
    return Outcome(
        (f"No longer pairs after this cut: {counted(len(lost), 'sentence')}.", *listed(lost)) if lost else ()
    )
