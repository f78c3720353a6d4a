"""Sentences as the translator learns them and is scored on them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

START, PAD, END, UNKNOWN = range(4)
# A longer text is cut short in training and in translating.
MOST_PIECES = 256
_MARKERS = ["<s>", "<pad>", "</s>", "<unk>"]
_PIECES = 2000
# Thai, Lao, Burmese, Khmer, kana and Chinese characters are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_COMMONEST_WORDS = 100
_FUNCTION_WORD_LETTERS = 3


def plain_words(text: str) -> str:
    """Lower case and no punctuation, so that sources which differ only in those teach the same language."""
    lower = unicodedata.normalize("NFKC", text).lower()
    kinds = ((letter, unicodedata.category(letter)) for letter in lower)
    spaced = "".join(" " if kind[0] in "PC" else letter for letter, kind in kinds if kind != "Cf")
    return " ".join(_UNSPACED.sub(r" \g<0> ", spaced).split())


def learn_tokenizer(texts: Sequence[str]) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(unk_token=_MARKERS[UNKNOWN]))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    # A script with thousands of letters needs room for them.
    size = _PIECES + len(set().union(*texts))
    trainer = trainers.BpeTrainer(vocab_size=size, min_frequency=2, special_tokens=_MARKERS, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def pieces_of(tokenizer: Tokenizer, texts: Iterable[str]) -> list[list[int]]:
    # A caption may spell a marker, and is still text.
    tokenizer.encode_special_tokens = True
    return [tokenizer.encode(text).ids for text in texts]


def pseudo_glosses(texts: Sequence[str]) -> list[str]:
    """Each text's content words. In any language, a word that is both common and short is taken for a function word."""
    commonest = Counter(word for text in texts for word in text.split()).most_common(_COMMONEST_WORDS)
    function_words = {word for word, _ in commonest if len(word) <= _FUNCTION_WORD_LETTERS}
    return [" ".join(word for word in text.split() if word not in function_words) or text for text in texts]
