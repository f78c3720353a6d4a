"""Finds the damaged files of a run, so that it is trained again and not taken for done."""

import zipfile
from pathlib import Path

from sslsdata.store.checkpoints import is_sound_checkpoint, looks_whole
from sslsdata.store.checksums import Checksums
from sslsdata.store.workspace import Workspace
from sslsdata.training.run import RunFiles


def discard_damaged(workspace: Workspace, run: RunFiles) -> None:
    if not is_sound_checkpoint(workspace, run.result):
        with Checksums(workspace, "checkpoints") as checksums:
            checksums.remove(checksums.name_of(run.result))
    if run.state.exists() and not (is_whole_archive(run.state) and looks_whole(run.best_so_far)):
        run.state.unlink()


def is_whole_archive(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile:
        return False
