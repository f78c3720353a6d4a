"""The tracebacks of unexpected errors, which a bug report needs and a message has no room for."""

import sys
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path

LOG_NAME = "sslsdata-errors.log"
# The log of the workspace that is locked, for the runner, which knows of no workspace.
current_log: ContextVar[Path | None] = ContextVar("current_log", default=None)


def keep_traceback(traceback: str, log: Path | None) -> str:
    """Gives the words that say where it went. Without a log that can be written, that is standard error."""
    if log:
        with suppress(OSError), log.open("a", encoding="utf-8", errors="backslashreplace") as file:
            print(f"== {datetime.now():%Y-%m-%d %H:%M:%S}", traceback, sep="\n", file=file, flush=True)
            return f"The traceback is in {log}"
    print(traceback, file=sys.stderr)
    return "The traceback went to standard error"
