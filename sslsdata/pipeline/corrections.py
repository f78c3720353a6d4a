"""import-corrections: keeps people's decisions, and then cuts again around them."""

from collections.abc import Mapping, Sequence

from sslsdata.corrections.options import CorrectionOptions
from sslsdata.corrections.record import describe_corrections, listed, record_corrections
from sslsdata.errors import SslsdataError
from sslsdata.outcome import Outcome, counted
from sslsdata.pipeline.segment import segment_again
from sslsdata.runner.workers import Workers
from sslsdata.store.pairs import pairs_path, read_pairs
from sslsdata.store.parquet import read_rows
from sslsdata.store.rejected import IN_REVIEW, read_rejected
from sslsdata.store.workspace import Workspace


def import_corrections(workspace: Workspace, options: CorrectionOptions, workers: Workers) -> Outcome:
    recorded, imported = record_corrections(workspace, options)
    if recorded.failures and not (imported or options.take_back or options.same_times):
        return recorded
    before = read_rows(pairs_path(workspace), ["id", "video", "text"])
    try:
        # Even with nothing new, since an earlier import may have been stopped before its cut.
        cut = segment_again(workspace, workers)
    except SslsdataError as error:
        kept = "The corrections are kept, and the next `sslsdata segment-corpus` applies them. This cut failed:"
        return recorded + Outcome((f"{kept} {error}",), failures=1)
    return cut + Outcome(("",)) + recorded + describe_corrections(workspace, imported) + _lost(workspace, before)


def _lost(workspace: Workspace, before: Sequence[Mapping[str, str]]) -> Outcome:
    """Names the pairs that nobody rejected, and that are gone all the same."""
    present = {pair.id for pair in read_pairs(workspace)}
    rows = (row for rows in read_rejected(workspace).values() for row in rows)
    reasons = {(row.video, row.text): row.reason for row in rows if row.reason != IN_REVIEW}
    lost = [
        f"{pair['video']}: {pair['text']!r}: {reason}"
        for pair in before
        if pair["id"] not in present and (reason := reasons.get((pair["video"], pair["text"])))
    ]
    return Outcome(
        (f"No longer pairs after this cut: {counted(len(lost), 'sentence')}.", *listed(lost)) if lost else ()
    )
