"""Checks the checkpoints that training has left in the workspace. safetensors has no checksum of its own."""

import json
from pathlib import Path

from sslsdata.store.checksums import Checksums
from sslsdata.store.workspace import Workspace


def is_sound_checkpoint(workspace: Workspace, path: Path) -> bool:
    """The first call for a file notes its checksum."""
    with Checksums(workspace, "checkpoints", thorough=True) as checksums:
        return checksums.is_sound(checksums.name_of(path), looks_whole)


def is_damaged_checkpoint(workspace: Workspace, source: str) -> bool:
    """False for any but the result of one of the workspace's runs, since users may replace their own files."""
    path = Path(source)
    is_own = path.parent.parent == workspace.root / "checkpoints" and path.with_name("curves.csv").exists()
    return is_own and path.exists() and not is_sound_checkpoint(workspace, path)


def looks_whole(path: Path) -> bool:
    """Whether a safetensors file is as long as its header says. Reading the header needs no torch."""
    try:
        with path.open("rb") as file:
            size, header_size = path.stat().st_size, int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(header_size, size)))
        return size == 8 + header_size + max(each.get("data_offsets", [0, 0])[1] for each in header.values())
    except (FileNotFoundError, ValueError):
        return False
