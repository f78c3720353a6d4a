"""train --model sign-tagger: learns from glosses or a table of signs, and scores the result beside two baselines."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sslsdata.errors import BadFileError, UsageError
from sslsdata.outcome import Outcome, counted
from sslsdata.records import SPLITS, Piece, Rejection
from sslsdata.runner.workers import count_gpus
from sslsdata.signs.files import SignFiles, find_sign_files
from sslsdata.signs.options import FALLBACK_FRAMES
from sslsdata.signs.reader import SignReader, names_in
from sslsdata.signs.tagger.examples import TaggedPiece, judge, judge_fixed_windows, judge_rule, tagged_piece
from sslsdata.signs.tagger.loop import fit_tagger
from sslsdata.signs.tagger.network import TAGGER_FILE, Tagger, load_tagger, tagger_bytes
from sslsdata.signs.tagger.options import TaggerOptions
from sslsdata.signs.tags import first_begins
from sslsdata.store.features import FeatureStore, current_features
from sslsdata.store.files import replacing
from sslsdata.store.pieces import read_pieces
from sslsdata.store.rejected import describe_rejections
from sslsdata.store.workspace import Workspace

_OWN_PATH = "checkpoints/sign-tagger.safetensors"


def train_tagger(workspace: Workspace, options: TaggerOptions) -> Outcome:
    """The workspace remembers the tagger apart from its sentence checkpoint."""
    assert options.signs
    out = Path(options.out).expanduser().resolve() if options.out else None
    if out and out.exists() and not TAGGER_FILE.describe(out):
        raise UsageError(f"{out} exists and is not a sign tagger, so it is not replaced.")
    device = "cuda" if count_gpus(options.gpus) else "cpu"
    pieces, store = read_pieces(workspace), current_features(workspace)
    files = find_sign_files(options.signs, names_in(pieces), tier=options.tier)
    examples, failed = _examples(pieces, store, files)
    if not examples:
        raise UsageError("\n".join([f"{options.signs} gave no signs to learn from.", *describe_rejections(failed)]))
    train, dev, test = ([example for example in examples if example.piece.split == split] for split in SPLITS)
    if not train:
        train, dev, test = examples, [], []

    tagger = fit_tagger(train, dev or train, store.spec, options, device)

    objection = _objection(tagger, dev or train, workspace.record.tagger)
    path = _store(workspace, tagger, out, is_adopted=not objection)
    lines = [f"Trained the sign tagger on {_count(train)}.", *describe_rejections(failed)]
    if files.unused:
        lines.append(f"Not in the workspace: {counted(len(files.unused), 'name')}, such as {files.unused[0]}.")
    lines += _scores(tagger, {"dev": dev, "test": test})
    if objection:
        lines.append(f"{objection}. It is used only if `sslsdata tokenize-signs --tagger` names it.")
    return Outcome((*lines, f"Tagger:    {workspace.shown(path)}"), len(failed), {"checkpoints": 1})


def _objection(tagger: Tagger, examples: Sequence[TaggedPiece], in_use: Path | None) -> str | None:
    """Why the new tagger should not become the workspace's. One for other features is no rival."""
    if (score := _f1(tagger, examples)) <= judge_fixed_windows(examples):
        return "It learnt little, and is no better than fixed windows"
    with suppress(UsageError):
        old = load_tagger(in_use) if in_use else None
        if old and old.network.features == tagger.network.features and (rival := _f1(old, examples)) > score:
            return f"Its sign F1@50 is {score:.1f}, against {rival:.1f} for the tagger in use"
    return None


def _store(workspace: Workspace, tagger: Tagger, out: Path | None, *, is_adopted: bool) -> Path:
    """The tagger that is not used, be it the new one or the old, is kept under a name of its own."""
    own, data = workspace.root / _OWN_PATH, tagger_bytes(tagger)

    def spare(content: bytes) -> Path:
        return own.with_stem(f"{own.stem}-{hashlib.sha256(content).hexdigest()[:12]}")

    files = {spare(old): old} if is_adopted and own.exists() and (old := own.read_bytes()) != data else {}
    paths = [own if is_adopted else spare(data)]
    if out and (is_adopted or out not in (own, workspace.record.tagger)):
        paths.append(out)
    for path, content in (files | dict.fromkeys(paths, data)).items():
        with replacing(path) as partial:
            partial.write_bytes(content)
    if is_adopted:
        workspace.remember(tagger=own)
    return paths[-1]


def _f1(tagger: Tagger, examples: Sequence[TaggedPiece]) -> float:
    return judge(examples, (tagger.tags(each.features.mapped(), each.piece.frames) for each in examples))


def _examples(
    pieces: Sequence[Piece], store: FeatureStore, files: SignFiles
) -> tuple[list[TaggedPiece], list[Rejection]]:
    reader, stored = SignReader(files, pieces), store.index(thorough=True)
    examples, failed = [], []
    for piece in pieces:
        try:
            if not (parts := list(reader.marked(piece))):
                continue
            if not (features := stored.get(store.key(piece))):
                raise BadFileError("it has no features. Run `sslsdata extract-features`")
        except BadFileError as error:
            failed.append(Rejection(piece.video, None, str(error)))
            continue
        if first_begins((example := tagged_piece(piece, features, parts)).tags).any():
            examples.append(example)
    return examples, failed


def _count(examples: Sequence[TaggedPiece]) -> str:
    signs = sum(int(first_begins(example.tags).sum()) for example in examples)
    return f"{counted(signs, 'sign')} of {counted(len(examples), 'piece')}"


def _scores(tagger: Tagger, held_out: dict[str, list[TaggedPiece]]) -> list[str]:
    lines = []
    for split, examples in held_out.items():
        if examples:
            own = _f1(tagger, examples)
            rule, fixed = judge_rule(examples, tagger.network.features), judge_fixed_windows(examples)
            role = ", which chose the epoch and thresholds" if split == "dev" else ""
            lines.append(
                f"Sign F1@50 on {split} ({_count(examples)}){role}: {own:.1f} "
                f"(built-in rule {rule:.1f}, windows of {FALLBACK_FRAMES} frames {fixed:.1f})."
            )
    return lines or ["No signs were held out in the dev or test split, so its accuracy is not known."]
