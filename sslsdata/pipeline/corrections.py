"""import-corrections: keeps people's decisions, and then cuts again around them."""

from sslsdata.corrections.options import CorrectionOptions
from sslsdata.corrections.record import describe_corrections, record_corrections
from sslsdata.errors import SslsdataError
from sslsdata.outcome import Outcome
from sslsdata.pipeline.segment import segment_again
from sslsdata.runner.workers import Workers
from sslsdata.store.workspace import Workspace


def import_corrections(workspace: Workspace, options: CorrectionOptions, workers: Workers) -> Outcome:
    recorded, imported = record_corrections(workspace, options)
    if recorded.failures and not (imported or options.take_back or options.same_times):
        return recorded
    try:
        # Even with nothing new, since an earlier import may have been stopped before its cut.
        cut = segment_again(workspace, workers)
    except SslsdataError as error:
        kept = "The corrections are kept, and the next `sslsdata segment-corpus` applies them. This cut failed:"
        return recorded + Outcome((f"{kept} {error}",), failures=1)
    return cut + Outcome(("",)) + recorded + describe_corrections(workspace, imported)
