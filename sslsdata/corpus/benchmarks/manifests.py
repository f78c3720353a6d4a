"""Tell users how their copy of a corpus's tables differs from the one that our figures come from.

A manifest holds no text or name of the corpus. For each broadcast or video it has a row count and three short digests,
under a digest of the name: enough to name what differs in the user's copy, and to count what that copy lacks.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from sslsdata.corpus.benchmarks import how2sign, phoenix
from sslsdata.messages import counted, some_of

# For each corpus: its reader, what its rows are grouped by, and what they have besides a name and a text.
BENCHMARKS = {"phoenix": (phoenix, "broadcast", "glosses or signers"), "how2sign": (how2sign, "video", "times")}


def describe(corpus: str, root: Path) -> dict[str, Any]:
    """The manifest of the tables below `root`. How they were saved, and the order of their rows, make no difference."""
    return {
        split: table | {"groups": dict(sorted((_digest([name])[:8], each) for name, each in table["groups"].items()))}
        for split, table in _summaries(corpus, root).items()
    }


def differences(corpus: str, root: Path, expected: dict[str, Any] | None = None) -> list[str]:
    """One sentence for each way in which the user's tables differ from a manifest, by default the packaged one."""
    if corpus not in BENCHMARKS:
        return []
    expected = expected or json.loads((files("sslsdata_manifests") / f"{corpus}.json").read_bytes())
    tables, messages = _summaries(corpus, root), []
    for split, table in expected.items():
        if split not in tables:
            messages.append(f"The {split} table ({table['rows']:,} rows) was not found.")
        elif tables[split]["sha256"] != table["sha256"]:
            findings = list(_findings(corpus, tables[split], table)) or ["differs from the published one"]
            messages += [f"The {split} table {finding}." for finding in findings]
    return messages


def _findings(corpus: str, table: dict[str, Any], expected: dict[str, Any]) -> Iterator[str]:
    (_, unit, details), published, differing = BENCHMARKS[corpus], dict(expected["groups"]), defaultdict(list)
    for name, entry in table["groups"].items():
        own, known = entry.split(), published.pop(_digest([name])[:8], "").split()
        kinds = ("another number of rows", "other sentence names", "other texts", f"other {details}")
        # Each is only comparable where those before it agree.
        if own != known:
            unlike = (kind for kind, ours, theirs in zip(kinds, own, known, strict=False) if ours != theirs)
            differing[next(unlike, "rows of unknown origin")].append(name)
    if table["rows"] != expected["rows"]:
        yield f"has {counted(table['rows'], 'row')}, where the published one has {expected['rows']:,}"
    if published:
        yield f"lacks {counted(len(published), unit)}"
    for what, where in differing.items():
        yield f"has {what} in {counted(len(where), unit)}: {some_of(where, 3)}"


def _summaries(corpus: str, root: Path) -> dict[str, Any]:
    """A manifest whose groups keep their names. Each has its count, and digests of its names, texts and details."""
    (reader, unit, _), tables = BENCHMARKS[corpus], {}
    for split, rows in reader.read_annotations(root).items():
        members = defaultdict(list)
        for row in rows:
            details = f"{row.span.start} {row.span.end}" if unit == "video" else f"{row.signer} {row.gloss}"
            members[row.recording if unit == "video" else row.id.rpartition("-")[0]].append((row.id, row.text, details))
        groups = {
            name: " ".join([str(len(group)), *(_digest(column)[:4] for column in zip(*sorted(group), strict=True))])
            for name, group in sorted(members.items())
        }
        lines = sorted("\t".join(cells) for group in members.values() for cells in group)
        tables[split] = {"rows": len(rows), "sha256": _digest(lines), "groups": groups}
    return tables


def _digest(lines: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
