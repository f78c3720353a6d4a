"""Tell users how their copy of a corpus's tables differs from the one that our figures come from.

A manifest holds no text or name of the corpus. For each broadcast or video it has a row count and three short digests,
under a digest of the name: enough to name what differs in the user's copy, and to count what that copy lacks.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from sslsdata.corpus.benchmarks import how2sign, phoenix
from sslsdata.corpus.benchmarks.layout import Annotation
from sslsdata.messages import counted

Manifest = dict[str, dict[str, Any]]

_EXAMPLES = 3


@dataclass(frozen=True)
class _Benchmark:
    """`unit` is what `group` gives the name of, and `details` is what rows have besides a name and a text."""

    read: Callable[[Path], dict[str, list[Annotation]]]
    unit: str
    group: Callable[[Annotation], str]
    details: str


BENCHMARKS = {
    "phoenix": _Benchmark(
        phoenix.read_annotations, "broadcast", lambda row: row.id.rpartition("-")[0], "glosses or signers"
    ),
    "how2sign": _Benchmark(how2sign.read_annotations, "video", lambda row: row.recording, "times"),
}


def describe(corpus_name: str, root: Path) -> Manifest:
    """The manifest of the tables below `root`. How they were saved, and the order of their rows, make no difference."""
    benchmark = BENCHMARKS[corpus_name]
    return {
        split: {
            "rows": len(rows),
            "sha256": _table_digest(rows),
            "groups": dict(sorted((_key(name), entry) for name, entry in _groups(rows, benchmark).items())),
        }
        for split, rows in benchmark.read(root).items()
    }


def differences(corpus_name: str, root: Path) -> list[str]:
    """One sentence for each way in which the user's tables differ. A corpus without a manifest gives none."""
    if corpus_name not in BENCHMARKS:
        return []
    expected = json.loads((files("sslsdata_manifests") / f"{corpus_name}.json").read_text(encoding="utf-8"))
    return compare(corpus_name, root, expected)


def compare(corpus_name: str, root: Path, expected: Manifest) -> list[str]:
    benchmark = BENCHMARKS[corpus_name]
    tables = benchmark.read(root)
    messages = []
    for split, table in expected.items():
        if split not in tables:
            messages.append(f"The {split} table ({table['rows']:,} rows) was not found.")
        elif _table_digest(tables[split]) != table["sha256"]:
            findings = _findings(tables[split], table, benchmark) or ["differs from the published one"]
            messages += [f"The {split} table {finding}." for finding in findings]
    return messages


def _findings(rows: list[Annotation], expected: dict[str, Any], benchmark: _Benchmark) -> list[str]:
    findings = []
    if len(rows) != expected["rows"]:
        findings.append(f"has {counted(len(rows), 'row')}, where the published one has {expected['rows']:,}")
    groups = _groups(rows, benchmark)
    if lacking := expected["groups"].keys() - map(_key, groups):
        findings.append(f"lacks {counted(len(lacking), benchmark.unit)}")
    differing = defaultdict(list)
    for name, entry in groups.items():
        if _key(name) not in expected["groups"]:
            differing["rows of unknown origin"].append(name)
            continue
        count, names, texts, details = entry.split()
        our_count, our_names, our_texts, our_details = expected["groups"][_key(name)].split()
        if count != our_count:
            differing["another number of rows"].append(f"{name} ({count}, not {our_count})")
        elif names != our_names:
            differing["other sentence names"].append(name)
        else:
            if texts != our_texts:
                differing["other texts"].append(name)
            if details != our_details:
                differing[f"other {benchmark.details}"].append(name)
    for what, where in differing.items():
        examples = ", ".join(where[:_EXAMPLES]) + (", ..." if len(where) > _EXAMPLES else "")
        findings.append(f"has {what} in {counted(len(where), benchmark.unit)}: {examples}")
    return findings


def _groups(rows: list[Annotation], benchmark: _Benchmark) -> dict[str, str]:
    """By name, the count of rows and the digests of their names, texts and details."""
    members = defaultdict(list)
    for row in rows:
        members[benchmark.group(row)].append(_content(row))
    return {
        name: " ".join([str(len(group)), *(_digest(column)[:4] for column in zip(*sorted(group), strict=True))])
        for name, group in sorted(members.items())
    }


def _content(row: Annotation) -> tuple[str, str, str]:
    return row.id, row.text, f"{row.span.start} {row.span.end}" if row.span else f"{row.signer} {row.gloss}"


def _table_digest(rows: list[Annotation]) -> str:
    return _digest(sorted("\t".join(_content(row)) for row in rows))


def _key(name: str) -> str:
    return _digest([name])[:8]


def _digest(lines: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
