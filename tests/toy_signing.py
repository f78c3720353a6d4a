"""A made-up sign language in which each word is one noisy vector, and a tiny BERT that knows its words."""

from pathlib import Path

import numpy as np
import torch
from transformers import BertConfig, BertModel, BertTokenizer

WORDS = [f"w{letter}" for letter in "abcdefghijklmnopqrstuvwx"]
DIMENSIONS = 12


def write_tiny_bert(folder, *, max_tokens=16):
    vocabulary = {token: number for number, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = BertModel(BertConfig(vocab_size=len(vocabulary), max_position_embeddings=max_tokens, **shape))
    model.embeddings.word_embeddings.weight.data *= 5
    model.save_pretrained(folder)
    return folder


def write_toy_corpus(folder, *, videos=40, sentences=5, seed=0, dimensions=DIMENSIONS):
    """Writes NAME.npy and NAME.txt into the folder, and returns the table of true times that it writes beside it.

    A sign lasts any time, so the length of a text says little. Nothing but the words marks a sentence's edges.
    """
    folder = Path(folder)
    folder.mkdir(parents=True)
    signs, random = np.random.default_rng(0).normal(size=(len(WORDS), dimensions)), np.random.default_rng(seed)
    truth = ["video\tstart\tend\ttext"]
    for video in range(videos):
        shown, texts = [], []
        for _ in range(sentences):
            words = random.choice(len(WORDS), random.integers(2, 5), replace=False)
            start = len(shown)
            shown += np.repeat(words, random.integers(4, 8, len(words)) * random.integers(1, 4)).tolist()
            texts.append(" ".join(WORDS[word] for word in words))
            truth.append(f"v{video}\t{start / 25}\t{len(shown) / 25}\t{texts[-1]}")
        np.save(folder / f"v{video}.npy", signs[shown] + 0.3 * random.normal(size=(len(shown), dimensions)))
        (folder / f"v{video}.txt").write_text("\n".join(texts))
    table = folder.with_name(f"{folder.name}.tsv")
    table.write_text("\n".join(truth) + "\n")
    return table
