"""The probe's translator: its text and inputs, a small encoder-decoder of transformers, and its training."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sacrebleu import corpus_chrf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig, M2M100Config, M2M100ForConditionalGeneration

from sslsdata.alignment.labels import nearest_rows
from sslsdata.messages import say, track
from sslsdata.models.architecture import Architecture
from sslsdata.models.layers import Batch, Standardise, Text, mask_of, padded
from sslsdata.models.signbd import MatchHead
from sslsdata.records import FeatureSpec, Span
from sslsdata.research.options import HEADS, TranslatorOptions
from sslsdata.research.signs import segment_means
from sslsdata.runner.workers import count_gpus, own_device
from sslsdata.store.cache import Cache
from sslsdata.store.files import remove_partials
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace
from sslsdata.train.loop import Loop, TrainingConfig, load_state, save_state, train_together

START, PAD, END, UNKNOWN = range(4)
_SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]
_MARKERS: dict[str, Any] = {
    "bos_token_id": START,
    "decoder_start_token_id": START,
    "pad_token_id": PAD,
    "eos_token_id": END,
}
# A longer text is cut short in training and in translating.
MOST_TOKENS = 256
_VOCABULARY = 2000
# Thai, Lao, Burmese, Khmer, kana and Chinese characters are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_COMMONEST_WORDS = 100
_FUNCTION_WORD_LETTERS = 3
STEP_FRAMES = 4
# Attention takes the square of this in memory, so a longer clip is averaged over longer steps.
MOST_ROWS = 512
_DROPOUT = 0.1
_SMOOTHING = 0.1
_SIGN_FRAMES = 12
_BATCH_SIZE = 64
_SPARE_TOKENS = 8
# Raise it when the same pairs and options would give another model.
_RECIPE = 1
# An epoch is so many steps however many pairs there are, so that two models are scored on dev equally often.
EPOCH_STEPS = 250
_ALIGNMENT_SHARE = 0.1
_SAMPLE_SIZE = 256
_SORTED_BATCHES = 16
_MOST_PASSES = 200
_BEAMS = 4
TokenIds = Sequence[Sequence[int]]


def plain_words(text: str) -> str:
    """Lower case and no punctuation, so that sources which differ only in those teach the same language."""
    lower = unicodedata.normalize("NFKC", text).lower()
    kinds = ((letter, unicodedata.category(letter)) for letter in lower)
    spaced = "".join(" " if kind[0] in "PC" else letter for letter, kind in kinds if kind != "Cf")
    return " ".join(_UNSPACED.sub(r" \g<0> ", spaced).split())


def learn_tokenizer(texts: Sequence[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(unk_token=_SPECIAL_TOKENS[UNKNOWN]))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    # A script with thousands of letters needs room for them.
    size = _VOCABULARY + len(set().union(*texts))
    trainer = trainers.BpeTrainer(vocab_size=size, min_frequency=2, special_tokens=_SPECIAL_TOKENS, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def token_ids(tokenizer: Tokenizer, texts: Iterable[str]) -> list[list[int]]:
    # A caption may spell a marker, and is still text.
    tokenizer.encode_special_tokens = True
    return [tokenizer.encode(text).ids for text in texts]


def pseudo_glosses(texts: Sequence[str]) -> list[str]:
    """Each text's content words. In any language, a word that is both common and short is taken for a function word."""
    commonest = Counter(word for text in texts for word in text.split()).most_common(_COMMONEST_WORDS)
    function_words = {word for word, _ in commonest if len(word) <= _FUNCTION_WORD_LETTERS}
    return [" ".join(word for word in text.split() if word not in function_words) or text for text in texts]


@dataclass(frozen=True, slots=True)
class Utterance:
    """Each row that the translator reads is the mean between two `edges`, which are frames of the piece."""

    id: str
    text: str
    features: Entry
    spec: FeatureSpec
    edges: np.ndarray
    is_at_true_time: bool = True

    @property
    def span(self) -> Span:
        return Span(int(self.edges[0]), int(self.edges[-1]))

    def rows(self) -> np.ndarray:
        """Return float32 of (segments, dimensions)."""
        frames = nearest_rows(self.span, self.spec, self.features.rows)
        return segment_means(self.features.mapped()[frames], self.edges - self.edges[0])


def utterance_of(name: str, text: str, features: Entry, spec: FeatureSpec, edges: np.ndarray) -> Utterance:
    kept = np.append(edges[: -1 : -(-(len(edges) - 1) // MOST_ROWS)], edges[-1])
    return Utterance(name, plain_words(text), features, spec, kept)


def even_edges(span: Span, spec: FeatureSpec) -> np.ndarray:
    return np.append(np.arange(span.start, span.end, max(STEP_FRAMES, spec.stride)), span.end)


def utterances_key(utterances: Sequence[Utterance]) -> str:
    return key_of(
        "utterances", [key_of("one", each.text, each.features.key, each.edges.tolist()) for each in utterances]
    )


class Translator(nn.Module):
    """Its stem is a match head's, so that it can also learn from matching signs with words, which is far quicker."""

    def __init__(self, dimensions: int, vocabulary: int, options: TranslatorOptions) -> None:
        super().__init__()
        width, layers = options.width, options.layers
        self.standardise = Standardise(dimensions)
        self.match = _match_head(dimensions, width, _SIGN_FRAMES if options.tokens else STEP_FRAMES)
        config = M2M100Config(
            vocab_size=vocabulary,
            d_model=width,
            encoder_layers=layers,
            decoder_layers=layers,
            encoder_attention_heads=HEADS,
            decoder_attention_heads=HEADS,
            encoder_ffn_dim=2 * width,
            decoder_ffn_dim=2 * width,
            encoder_layerdrop=0.0,
            decoder_layerdrop=0.0,
            dropout=_DROPOUT,
            attention_dropout=0.0,
            init_std=width**-0.5 / 2,
            **_MARKERS,
        )
        self.network = M2M100ForConditionalGeneration(config)

    def forward(self, batch: Batch, glosses: TokenIds, texts: TokenIds | None) -> dict[str, Tensor]:
        """The loss of matching signs with `glosses`, and that of translating into `texts`."""
        rows = self._rows(batch)
        losses = {"alignment": self._alignment_loss(rows, batch.mask, glosses)}
        if texts:
            framed = [torch.tensor([START, *tokens, END]) for tokens in texts]
            tokens = pad_sequence(framed, batch_first=True, padding_value=PAD).to(rows.device)
            states = self.network.model(
                inputs_embeds=rows, attention_mask=batch.mask, decoder_input_ids=tokens[:, :-1], use_cache=False
            ).last_hidden_state
            is_real = tokens[:, 1:] != PAD
            logits = self.network.lm_head(states[is_real])
            losses["translation"] = functional.cross_entropy(logits, tokens[:, 1:][is_real], label_smoothing=_SMOOTHING)
        return losses

    @torch.no_grad()
    def translate(self, batch: Batch, *, beams: int, most_tokens: int) -> list[list[int]]:
        settings = GenerationConfig(num_beams=beams, max_length=most_tokens + 2, **_MARKERS)
        rows = self._rows(batch)
        return self.network.generate(inputs_embeds=rows, attention_mask=batch.mask, generation_config=settings).tolist()

    def _rows(self, batch: Batch) -> Tensor:
        return self.match.stem(self.standardise(batch.steps), batch.mask)

    def _alignment_loss(self, rows: Tensor, mask: Tensor, glosses: TokenIds) -> Tensor:
        """Each row must pick its own sentence from those of the batch, by its likeness to their content words."""
        counts, device = list(map(len, glosses)), rows.device
        tokens = torch.tensor([token for own in glosses for token in own], device=device)
        words = self.match.words(Text(self.network.get_input_embeddings()(tokens), counts, [len(counts)]))
        signs = functional.normalize(self.match.step_vectors(rows[mask]), dim=-1)
        weighted = words.mixtures[:, :1] * (words.vectors @ signs.T).exp()
        likelihoods = padded(weighted, mask_of(counts, device)).sum(1)
        return functional.cross_entropy(likelihoods.log().T, mask.nonzero()[:, 0])


def _match_head(dimensions: int, width: int, row_frames: int) -> MatchHead:
    """It reads the translator's own word vectors, and so needs no BERT."""
    return MatchHead(
        Architecture(
            model="tcn",
            feature_dimensions=dimensions,
            text_dimensions=width,
            stride=row_frames,
            width=width,
            layers=1,
            feed_forward="dilated",
            dropout=_DROPOUT,
            edge_head=False,
            match_head=True,
        )
    )


def batch_of(model: Translator, utterances: Sequence[Utterance]) -> Batch:
    return Batch.of([each.rows() for each in utterances], [], model.network.device)


def translate(
    model: Translator,
    tokenizer: Tokenizer,
    utterances: Sequence[Utterance],
    *,
    typical: Sequence[Utterance],
    beams: int,
) -> list[str]:
    """Return a text for each utterance.

    An undertrained model repeats itself for ever, so it is stopped at twice the `typical` text for so much signing.
    """
    tokens = sum(map(len, token_ids(tokenizer, (each.text for each in typical))))
    tokens_per_frame = tokens / sum(each.span.length for each in typical)
    order = sorted(range(len(utterances)), key=lambda at: utterances[at].span.length)
    translations, firsts = [""] * len(order), range(0, len(order), _BATCH_SIZE)
    for first in track(firsts, "Translating", len(firsts)):
        chosen = order[first : first + _BATCH_SIZE]
        most = min(_SPARE_TOKENS + round(2 * tokens_per_frame * utterances[chosen[-1]].span.length), MOST_TOKENS)
        batch = batch_of(model, [utterances[at] for at in chosen])
        for at, found in zip(chosen, model.eval().translate(batch, beams=beams, most_tokens=most), strict=True):
            translations[at] = " ".join(tokenizer.decode(found).split())
    return translations


@dataclass(frozen=True)
class Job:
    """What one translator learns from. `dev` may be empty, and then its last epoch is kept."""

    workspace: Workspace
    train: Sequence[Utterance]
    dev: Sequence[Utterance]
    options: TranslatorOptions

    def with_capped_steps(self) -> "Job":
        """Return it with fewer steps, if the pairs are so few that the model would only overfit."""
        most = _MOST_PASSES * -(-len(self.train) // self.options.batch_size)
        return replace(self, options=replace(self.options, steps=min(self.options.steps, most)))


@dataclass(frozen=True)
class Trained:
    job: Job
    key: str
    model_file: Path
    steps: int
    cpu_seconds: float
    is_new: bool

    def translate(self, utterances: Sequence[Utterance]) -> list[str]:
        cache, key = Cache(self.job.workspace, "translations"), key_of("test", self.key, utterances_key(utterances))
        if (translations := cache.read(key)) is None:
            state = load_state(self.model_file)
            tokenizer = Tokenizer.from_str(state["tokenizer"])
            model = _new_model(self.job, tokenizer)
            model.load_state_dict(state["best"])
            model.to(own_device(self.job.options.gpus))
            translations = translate(model, tokenizer, utterances, typical=_sample(self.job.train), beams=_BEAMS)
            cache.write(key, translations)
        return translations


def train_translator(job: Job) -> Trained:
    """Train the translator, or finish doing so. A finished one is not trained again."""
    job = replace(job, dev=_sample(job.dev))
    processes = count_gpus(job.options.gpus) or job.options.processes
    key = key_of("translator", _RECIPE, job.options, processes, *map(utterances_key, (job.train, job.dev)))
    folder = job.workspace.root / "checkpoints" / f"translator-{key[:12]}"
    if is_new := not load_state(folder / "model.pt"):
        remove_partials(folder)
        tokenizer = learn_tokenizer([each.text for each in job.train]).to_str()
        training = partial(_train, job, folder, tokenizer)
        train_together(training, gpus=job.options.gpus, processes=job.options.processes)
    last = load_state(folder / "model.pt")["curves"][-1]
    return Trained(job, key, folder / "model.pt", last["steps"], last["cpu_seconds"], is_new)


class _Trainer(Loop):
    def __init__(self, job: Job, tokenizer: Tokenizer, device: str) -> None:
        options, texts = job.options, [each.text for each in job.train]
        self._job, self.model = job, _new_model(job, tokenizer).to(device)
        self._texts = [tokens[:MOST_TOKENS] for tokens in token_ids(tokenizer, texts)]
        self._glosses = token_ids(tokenizer, pseudo_glosses(texts))
        super().__init__(self.model, TrainingConfig.of(options), has_idle_parts=True)

    def train_epoch(self) -> dict[str, float]:
        return self.run_epoch(self._batches, self._losses)

    def _batches(self, random: np.random.Generator) -> list[np.ndarray]:
        """Pairs of like length share a batch, which spares the padding."""
        lengths = np.array([len(each.edges) for each in self._job.train])
        size, count = min(self._job.options.batch_size, len(lengths)), EPOCH_STEPS * self.processes
        drawn = np.concatenate([random.permutation(len(lengths)) for _ in range(-(-size * count // len(lengths)))])
        batches, group = list[np.ndarray](), size * min(_SORTED_BATCHES, len(lengths) // size)
        for part in np.split(drawn[: size * count], range(group, size * count, group)):
            batches += list(part[np.argsort(lengths[part], kind="stable")].reshape(-1, size))
        return [batches[at] for at in random.permutation(count)]

    def _losses(self, chosen: np.ndarray, random: np.random.Generator) -> dict[str, Tensor]:
        batch = batch_of(self.model, [self._job.train[at] for at in chosen])
        texts = [self._texts[at] for at in chosen] if self.progress() >= _ALIGNMENT_SHARE else None
        return self.forward(batch, [self._glosses[at] for at in chosen], texts)


def _train(job: Job, folder: Path, new_tokenizer: str, device: str, is_first: bool) -> None:
    state = load_state(folder / "state.pt")
    # Learning a tokenizer is not repeatable, so a resumed run keeps its own.
    kept = {"tokenizer": state.get("tokenizer", new_tokenizer), "best": state.get("best")}
    tokenizer = Tokenizer.from_str(kept["tokenizer"])
    trainer = _Trainer(job, tokenizer, device)
    trainer.resume(state)
    while not trainer.is_finished:
        losses = trainer.train_epoch()
        if not is_first:
            continue
        translations = translate(trainer.model, tokenizer, job.dev, typical=_sample(job.train), beams=1)
        chrf = corpus_chrf(translations, [[each.text for each in job.dev]]).score if job.dev else 0.0
        if all(chrf >= row["dev_chrf"] for row in trainer.curves):
            kept["best"] = {name: value.clone() for name, value in trainer.model.state_dict().items()}
        named = {f"{name}_loss": losses.get(name, float("nan")) for name in ("translation", "alignment")}
        trainer.save(
            folder, {"steps": trainer.steps, "cpu_seconds": trainer.cpu_seconds, **named, "dev_chrf": chrf}, **kept
        )
        on_dev = f", dev chrF {chrf:.1f}" if job.dev else ""
        say(f"Step {trainer.steps:,}: loss {sum(losses.values()):.3f}{on_dev}", err=True)
    if is_first:
        save_state(folder / "model.pt", kept | {"curves": trainer.curves})
        (folder / "state.pt").unlink()


def _new_model(job: Job, tokenizer: Tokenizer) -> Translator:
    torch.manual_seed(job.options.seed)
    model = Translator(job.train[0].spec.dimensions, tokenizer.get_vocab_size(), job.options)
    model.standardise.fit(torch.from_numpy(np.concatenate([each.rows() for each in _sample(job.train)])))
    return model


def _sample(utterances: Sequence[Utterance]) -> Sequence[Utterance]:
    return utterances[:: len(utterances) // _SAMPLE_SIZE + 1]
