"""From utterances to their translations."""

from collections.abc import Sequence

from tokenizers import Tokenizer

from sslsdata.models.batch import Batch
from sslsdata.progress import track
from sslsdata.translation.model import Translator
from sslsdata.translation.text import MOST_PIECES, pieces_of
from sslsdata.translation.utterances import Utterance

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
