"""Training one translator: epochs that survive a kill, of which the best on dev is kept."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from sslsdata.research.options import TranslatorOptions
from sslsdata.research.translation_data import (
    MOST_PIECES,
    Utterance,
    learn_tokenizer,
    pieces_of,
    pseudo_glosses,
    utterances_key,
)
from sslsdata.research.translation_scores import chrf
from sslsdata.research.translator import Translator, batch_of, translate
from sslsdata.runner.workers import count_gpus, own_device
from sslsdata.store.cache import Cache
from sslsdata.store.files import remove_partials, replacing
from sslsdata.store.keys import key_of
from sslsdata.store.workspace import Workspace
from sslsdata.train.loop import Loop, TrainingConfig, train_together
from sslsdata.train.run import is_whole_archive, write_curves

# Raise it when the same pairs and options would give another model.
_RECIPE = 1
# An epoch is so many steps however many pairs there are, so that rivals are judged on dev equally often.
EPOCH_STEPS = 250
_ALIGNMENT_SHARE = 0.1
_SAMPLE_SIZE = 256
_SORTED_BATCHES = 16
_MOST_PASSES = 200
_BEAMS = 4


@dataclass(frozen=True)
class Course:
    """What one translator learns from. `dev` may be empty, and then its last epoch is kept."""

    workspace: Workspace
    train: Sequence[Utterance]
    dev: Sequence[Utterance]
    options: TranslatorOptions

    def within_reason(self) -> "Course":
        """With fewer steps, if the pairs are so few that the model has them by heart long before."""
        most = _MOST_PASSES * -(-len(self.train) // self.options.batch_size)
        return replace(self, options=replace(self.options, steps=min(self.options.steps, most)))


@dataclass(frozen=True)
class Trained:
    course: Course
    key: str
    steps: int
    cpu_seconds: float
    is_new: bool

    def translate(self, utterances: Sequence[Utterance]) -> list[str]:
        cache, key = Cache(self.course.workspace, "translations"), key_of("test", self.key, utterances_key(utterances))
        if (translations := cache.read(key)) is None:
            state = _load(_folder(self.course, self.key) / "model.pt")
            tokenizer = Tokenizer.from_str(state["tokenizer"])
            model = _new_model(self.course, tokenizer)
            model.load_state_dict(state["best"])
            model.to(own_device(self.course.options.gpus))
            translations = translate(model, tokenizer, utterances, typical=_some(self.course.train), beams=_BEAMS)
            cache.write(key, translations)
        return translations


def train_translator(course: Course) -> Trained:
    """Does whatever is left of the course."""
    course = replace(course, dev=_some(course.dev))
    processes = count_gpus(course.options.gpus) or course.options.processes
    key = key_of("translator", _RECIPE, course.options, processes, *map(utterances_key, (course.train, course.dev)))
    folder = _folder(course, key)
    for path in (folder / "model.pt", folder / "state.pt"):
        if path.exists() and not is_whole_archive(path):
            path.unlink()
    if is_new := not (folder / "model.pt").exists():
        remove_partials(folder)
        tokenizer = learn_tokenizer([each.text for each in course.train]).to_str()
        training = partial(_train, course, folder, tokenizer)
        train_together(training, gpus=course.options.gpus, processes=course.options.processes)
    last = _load(folder / "model.pt")["curves"][-1]
    return Trained(course, key, last["steps"], last["cpu_seconds"], is_new)


class _Teacher(Loop):
    def __init__(self, course: Course, tokenizer: Tokenizer, device: str) -> None:
        options, texts = course.options, [each.text for each in course.train]
        self._course, self.model = course, _new_model(course, tokenizer).to(device)
        self._texts = [pieces[:MOST_PIECES] for pieces in pieces_of(tokenizer, texts)]
        self._glosses = pieces_of(tokenizer, pseudo_glosses(texts))
        config = TrainingConfig(
            learning_rate=options.learning_rate,
            weight_decay=0.0,
            schedule="cosine",
            seed=options.seed,
            steps=options.steps,
            cpu_minutes=options.cpu_minutes,
        )
        super().__init__(self.model, config, has_idle_parts=True)

    def train_epoch(self) -> dict[str, float]:
        return self.run_epoch(self._batches, self._losses)

    def _batches(self, random: np.random.Generator) -> list[np.ndarray]:
        """Pairs of like length share a batch, which spares the padding."""
        lengths = np.array([len(each.edges) for each in self._course.train])
        size, count = min(self._course.options.batch_size, len(lengths)), EPOCH_STEPS * self.processes
        drawn = np.concatenate([random.permutation(len(lengths)) for _ in range(-(-size * count // len(lengths)))])
        batches, group = list[np.ndarray](), size * min(_SORTED_BATCHES, len(lengths) // size)
        for part in np.split(drawn[: size * count], range(group, size * count, group)):
            batches += list(part[np.argsort(lengths[part], kind="stable")].reshape(-1, size))
        return [batches[at] for at in random.permutation(count)]

    def _losses(self, chosen: np.ndarray, random: np.random.Generator) -> dict[str, Tensor]:
        batch = batch_of(self.model, [self._course.train[at] for at in chosen])
        texts = [self._texts[at] for at in chosen] if self.progress() >= _ALIGNMENT_SHARE else None
        return self.forward(batch, [self._glosses[at] for at in chosen], texts)


def _train(course: Course, folder: Path, new_tokenizer: str, device: str, is_first: bool) -> None:
    path = folder / "state.pt"
    state: dict[str, Any] = _load(path) if path.exists() else {"tokenizer": new_tokenizer, "curves": []}
    tokenizer, curves = Tokenizer.from_str(state["tokenizer"]), state["curves"]
    teacher = _Teacher(course, tokenizer, device)
    if curves:
        teacher.load_state_dict(state["teacher"])
        teacher.steps = curves[-1]["steps"]
        if is_first:
            print(f"Resuming after {teacher.steps:,} steps.", file=sys.stderr)
    while not teacher.is_finished:
        losses = teacher.train_epoch()
        if not is_first:
            continue
        translations = translate(teacher.model, tokenizer, course.dev, typical=_some(course.train), beams=1)
        merit = chrf(translations, [each.text for each in course.dev]) if course.dev else 0.0
        if all(merit >= row["dev_chrf"] for row in curves):
            state["best"] = {name: value.clone() for name, value in teacher.model.state_dict().items()}
        named = {f"{name}_loss": losses.get(name, float("nan")) for name in ("translation", "alignment")}
        curves.append({"steps": teacher.steps, "cpu_seconds": teacher.cpu_seconds, **named, "dev_chrf": merit})
        write_curves(folder / "curves.csv", curves)
        _save(state | {"teacher": teacher.state_dict()}, path)
        on_dev = f", dev chrF {merit:.1f}" if course.dev else ""
        print(f"Step {teacher.steps:,}: loss {sum(losses.values()):.3f}{on_dev}", file=sys.stderr)
    if is_first:
        _save({name: state[name] for name in ("tokenizer", "curves", "best")}, folder / "model.pt")
        path.unlink()


def _new_model(course: Course, tokenizer: Tokenizer) -> Translator:
    torch.manual_seed(course.options.seed)
    model = Translator(course.train[0].spec.dimensions, tokenizer.get_vocab_size(), course.options)
    model.standardise.fit(torch.from_numpy(np.concatenate([each.rows() for each in _some(course.train)])))
    return model


def _some(utterances: Sequence[Utterance]) -> Sequence[Utterance]:
    return utterances[:: len(utterances) // _SAMPLE_SIZE + 1]


def _folder(course: Course, key: str) -> Path:
    return course.workspace.root / "checkpoints" / f"translator-{key[:12]}"


def _load(path: Path) -> dict[str, Any]:
    return torch.load(path, map_location="cpu", weights_only=True)


def _save(state: dict[str, Any], path: Path) -> None:
    with replacing(path) as temporary:
        torch.save(state, temporary)
