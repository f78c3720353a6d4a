"""Splits by a hash of the recording, so that nothing leaks and an added video moves no other."""

import hashlib

SPLIT_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_of(recording: str) -> str:
    """Train, dev or test, with chances of 80, 10 and 10 in a hundred."""
    tenth = int.from_bytes(hashlib.sha256(recording.encode()).digest()[:8]) % 10
    return {8: "dev", 9: "test"}.get(tenth, "train")
