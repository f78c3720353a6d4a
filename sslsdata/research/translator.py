"""The translator: a stem over the features, and a small encoder-decoder of transformers."""

from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig, M2M100Config, M2M100ForConditionalGeneration

from sslsdata.messages import track
from sslsdata.models.architecture import Architecture
from sslsdata.models.batch import Batch, Text, mask_of, padded
from sslsdata.models.layers import Standardise
from sslsdata.models.matching import MatchHead
from sslsdata.research.options import HEADS, TranslatorOptions
from sslsdata.research.translation_data import END, MOST_PIECES, PAD, START, STEP_FRAMES, Utterance, pieces_of

_DROPOUT = 0.1
_SMOOTHING = 0.1
_SIGN_FRAMES = 12
_MARKERS: dict[str, Any] = {
    "bos_token_id": START,
    "decoder_start_token_id": START,
    "pad_token_id": PAD,
    "eos_token_id": END,
}

Pieces = Sequence[Sequence[int]]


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

    def forward(self, batch: Batch, glosses: Pieces, texts: Pieces | None) -> dict[str, Tensor]:
        """The loss of matching signs with `glosses`, and that of translating into `texts`."""
        rows = self._rows(batch)
        losses = {"alignment": self._alignment_loss(rows, batch.mask, glosses)}
        if texts:
            framed = [torch.tensor([START, *pieces, END]) for pieces in texts]
            pieces = pad_sequence(framed, batch_first=True, padding_value=PAD).to(rows.device)
            states = self.network.model(
                inputs_embeds=rows, attention_mask=batch.mask, decoder_input_ids=pieces[:, :-1], use_cache=False
            ).last_hidden_state
            is_real = pieces[:, 1:] != PAD
            logits = self.network.lm_head(states[is_real])
            losses["translation"] = functional.cross_entropy(logits, pieces[:, 1:][is_real], label_smoothing=_SMOOTHING)
        return losses

    @torch.no_grad()
    def translate(self, batch: Batch, *, beams: int, most_pieces: int) -> list[list[int]]:
        settings = GenerationConfig(num_beams=beams, max_length=most_pieces + 2, **_MARKERS)
        rows = self._rows(batch)
        return self.network.generate(inputs_embeds=rows, attention_mask=batch.mask, generation_config=settings).tolist()

    def _rows(self, batch: Batch) -> Tensor:
        return self.match.stem(self.standardise(batch.steps), batch.mask)

    def _alignment_loss(self, rows: Tensor, mask: Tensor, glosses: Pieces) -> Tensor:
        """Each row must pick its own sentence from those of the batch, by its likeness to their content words."""
        counts, device = list(map(len, glosses)), rows.device
        pieces = torch.tensor([piece for own in glosses for piece in own], device=device)
        words = self.match.words(Text(self.network.get_input_embeddings()(pieces), counts, [len(counts)]))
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


_BATCH_SIZE = 64
_SPARE_PIECES = 8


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
    """A young model repeats itself for ever, so it is stopped at twice the `typical` text for so much signing."""
    pieces = sum(map(len, pieces_of(tokenizer, (each.text for each in typical))))
    pieces_per_frame = pieces / sum(each.span.length for each in typical)
    order = sorted(range(len(utterances)), key=lambda at: utterances[at].span.length)
    translations, firsts = [""] * len(order), range(0, len(order), _BATCH_SIZE)
    for first in track(firsts, "Translating", len(firsts)):
        chosen = order[first : first + _BATCH_SIZE]
        most = min(_SPARE_PIECES + round(2 * pieces_per_frame * utterances[chosen[-1]].span.length), MOST_PIECES)
        batch = batch_of(model, [utterances[at] for at in chosen])
        for at, found in zip(chosen, model.eval().translate(batch, beams=beams, most_pieces=most), strict=True):
            translations[at] = " ".join(tokenizer.decode(found).split())
    return translations
