"""The probe's translator: its text and inputs, a small encoder-decoder of transformers, and its training."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from sacrebleu import corpus_chrf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig, M2M100Config, M2M100ForConditionalGeneration

from sslsdata.corpus.captions.text import UNSPACED
from sslsdata.messages import say, track
from sslsdata.models.layers import Batch, Standardise, Text, mask_of, padded
from sslsdata.models.signbd import MatchHead
from sslsdata.records import FeatureSpec, Span
from sslsdata.research.options import HEADS, TranslatorOptions
from sslsdata.research.signs import sign_tokens
from sslsdata.runner.workers import count_gpus, own_device
from sslsdata.store.cache import Cache
from sslsdata.store.files import remove_partials
from sslsdata.store.keys import key_of
from sslsdata.store.shards import Entry
from sslsdata.store.workspace import Workspace
from sslsdata.train.loop import STATE, Loop, TrainingConfig, batches_by_length, load_state, train_together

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
    return " ".join(re.sub(f"[{UNSPACED}]", r" \g<0> ", spaced).split())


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
        return sign_tokens(self.features, self.spec, self.edges)


def utterance_of(name: str, text: str, features: Entry, spec: FeatureSpec, edges: np.ndarray) -> Utterance:
    kept = np.append(edges[: -1 : -(-(len(edges) - 1) // MOST_ROWS)], edges[-1])
    return Utterance(name, plain_words(text), features, spec, kept)


def even_edges(span: Span, spec: FeatureSpec) -> np.ndarray:
    return np.append(np.arange(span.start, span.end, max(STEP_FRAMES, spec.stride)), span.end)


def _key(utterances: Sequence[Utterance]) -> str:
    keys = [key_of("one", each.text, each.features.key, each.edges.tolist()) for each in utterances]
    return key_of("utterances", keys)


class Translator(nn.Module):
    """Its stem is a match head's, so that it can also learn from matching signs with words, which is far quicker."""

    def __init__(self, train: Sequence[Utterance], tokenizer: Tokenizer, options: TranslatorOptions) -> None:
        super().__init__()
        torch.manual_seed(options.seed)
        width, layers, dimensions, sample = options.width, options.layers, train[0].spec.dimensions, _sample(train)
        tokens = sum(map(len, token_ids(tokenizer, (each.text for each in sample))))
        self._tokenizer, self._tokens_per_frame = tokenizer, tokens / sum(each.span.length for each in sample)
        self.standardise = Standardise(dimensions)
        self.standardise.fit(torch.from_numpy(np.concatenate([each.rows() for each in sample])))
        # It reads the translator's own word vectors, and so needs no BERT.
        self.match = MatchHead(dimensions, width, width, _SIGN_FRAMES if options.tokens else STEP_FRAMES, _DROPOUT)
        config = M2M100Config(
            vocab_size=tokenizer.get_vocab_size(),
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

    def forward(self, utterances: Sequence[Utterance], glosses: TokenIds, texts: TokenIds | None) -> dict[str, Tensor]:
        """Return the loss of matching signs with `glosses`, and that of translating into `texts`."""
        rows, mask = self._encode(utterances)
        losses = {"alignment": self._alignment_loss(rows, mask, glosses)}
        if texts:
            framed = [torch.tensor([START, *tokens, END]) for tokens in texts]
            tokens = pad_sequence(framed, batch_first=True, padding_value=PAD).to(rows.device)
            states = self.network.model(
                inputs_embeds=rows, attention_mask=mask, decoder_input_ids=tokens[:, :-1], use_cache=False
            ).last_hidden_state
            is_real = tokens[:, 1:] != PAD
            logits = self.network.lm_head(states[is_real])
            losses["translation"] = functional.cross_entropy(logits, tokens[:, 1:][is_real], label_smoothing=_SMOOTHING)
        return losses

    @torch.no_grad()
    def translate(self, utterances: Sequence[Utterance], *, beams: int) -> list[str]:
        """An undertrained model repeats itself for ever, so it is stopped at twice the usual length of text."""
        order = sorted(range(len(utterances)), key=lambda at: utterances[at].span.length)
        translations, firsts = [""] * len(order), range(0, len(order), _BATCH_SIZE)
        for first in track(firsts, "Translating", len(firsts)):
            chosen = order[first : first + _BATCH_SIZE]
            most = _SPARE_TOKENS + round(2 * self._tokens_per_frame * utterances[chosen[-1]].span.length)
            settings = GenerationConfig(num_beams=beams, max_length=min(most, MOST_TOKENS) + 2, **_MARKERS)
            rows, mask = self.eval()._encode([utterances[at] for at in chosen])
            found = self.network.generate(inputs_embeds=rows, attention_mask=mask, generation_config=settings)
            for at, text in zip(chosen, map(self._tokenizer.decode, found.tolist()), strict=True):
                translations[at] = " ".join(text.split())
        return translations

    def _encode(self, utterances: Sequence[Utterance]) -> tuple[Tensor, Tensor]:
        batch = Batch.of([each.rows() for each in utterances], [], self.network.device)
        return self.match.stem(self.standardise(batch.steps), batch.mask), batch.mask

    def _alignment_loss(self, rows: Tensor, mask: Tensor, glosses: TokenIds) -> Tensor:
        """Each row must pick its own sentence from those of the batch, by its likeness to their content words."""
        counts, device = list(map(len, glosses)), rows.device
        tokens = torch.tensor([token for own in glosses for token in own], device=device)
        words = self.match.words(Text(self.network.get_input_embeddings()(tokens), counts, [len(counts)]))
        signs = functional.normalize(self.match.step_vectors(rows[mask]), dim=-1)
        weighted = words.mixtures[:, :1] * (words.vectors @ signs.T).exp()
        likelihoods = padded(weighted, mask_of(counts, device)).sum(1)
        return functional.cross_entropy(likelihoods.log().T, mask.nonzero()[:, 0])


class Trained:
    """Making one trains a translator, or finishes doing so. It keeps its best epoch on `dev`, or else its last."""

    def __init__(
        self, workspace: Workspace, train: Sequence[Utterance], dev: Sequence[Utterance], options: TranslatorOptions
    ) -> None:
        self._workspace, self.train, self._dev, self._options = workspace, train, _sample(dev), options
        processes = count_gpus(options.gpus) or options.processes
        self._key = key_of("translator", _RECIPE, options, processes, _key(train), _key(self._dev))
        self._folder = folder = workspace.root / "checkpoints" / f"translator-{self._key[:12]}"
        if not load_state(folder / "model.pt"):
            remove_partials(folder)
            # Learning a tokenizer is not repeatable, so processes share one, and a resumed run keeps its own.
            tokenizer = learn_tokenizer([one.text for one in train]).to_str()
            self._state: dict[str, Any] = {"tokenizer": tokenizer} | load_state(folder / STATE)
            train_together(self._fit, gpus=options.gpus, processes=options.processes)
            (folder / STATE).replace(folder / "model.pt")
        self._state = load_state(folder / "model.pt")
        last = self._state["curves"][-1]
        self.cost = {"train_pairs": len(train), "steps": last["steps"], "cpu_minutes": last["cpu_seconds"] / 60}

    def translate(self, utterances: Sequence[Utterance]) -> list[str]:
        def compute() -> list[str]:
            model = Translator(self.train, Tokenizer.from_str(self._state["tokenizer"]), self._options)
            model.load_state_dict(self._state["best"])
            return model.to(own_device(self._options.gpus)).translate(utterances, beams=_BEAMS)

        return Cache(self._workspace, "translations").get(key_of("test", self._key, _key(utterances)), compute)

    def _fit(self, device: str) -> None:
        train, dev, options, state = self.train, self._dev, self._options, self._state
        tokenizer, best, texts = Tokenizer.from_str(state["tokenizer"]), state.get("best"), [one.text for one in train]
        targets, glosses = token_ids(tokenizer, texts), token_ids(tokenizer, pseudo_glosses(texts))
        model = Translator(train, tokenizer, options).to(device)
        loop = Loop(model, TrainingConfig.of(options), has_idle_parts=True)
        lengths, size = np.array([len(each.edges) for each in train]), min(options.batch_size, len(train))

        def batches(random: np.random.Generator) -> list[np.ndarray]:
            count = size * EPOCH_STEPS * loop.processes
            drawn = np.concatenate([random.permutation(len(train)) for _ in range(-(-count // len(train)))])[:count]
            return batches_by_length(drawn, lengths, size, random, min(_SORTED_BATCHES, len(train) // size))

        def losses_of(chosen: np.ndarray, random: np.random.Generator) -> dict[str, Tensor]:
            own = [targets[at][:MOST_TOKENS] for at in chosen] if loop.progress() >= _ALIGNMENT_SHARE else None
            return loop.forward([train[at] for at in chosen], [glosses[at] for at in chosen], own)

        loop.resume(state)
        for losses in loop.epochs_of(lambda: loop.run_epoch(batches, losses_of)):
            chrf = corpus_chrf(model.translate(dev, beams=1), [[one.text for one in dev]]).score if dev else 0.0
            if all(chrf >= row["dev_chrf"] for row in loop.curves):
                best = {name: value.clone() for name, value in model.state_dict().items()}
            row = {"steps": loop.steps, "cpu_seconds": loop.cpu_seconds, "translation_loss": np.nan, **losses}
            loop.save(self._folder, row | {"dev_chrf": chrf}, tokenizer=state["tokenizer"], best=best)
            on_dev = f", dev chrF {chrf:.1f}" if dev else ""
            say(f"Step {loop.steps:,}: loss {sum(losses.values()):.3f}{on_dev}", err=True)


def with_capped_steps(options: TranslatorOptions, pairs: int) -> TranslatorOptions:
    """Return them with fewer steps, if the pairs are so few that the model would only overfit."""
    return replace(options, steps=min(options.steps, _MOST_PASSES * -(-pairs // options.batch_size)))


def _sample(utterances: Sequence[Utterance]) -> Sequence[Utterance]:
    return utterances[:: len(utterances) // _SAMPLE_SIZE + 1]
