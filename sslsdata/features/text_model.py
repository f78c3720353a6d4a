"""Token vectors from a pretrained text encoder such as BERT. Each sentence is encoded alone."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from sslsdata.errors import from_the_hub

TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 16_384}


class TextEncoder:
    def __init__(self, name: str, *, device: str = "cpu") -> None:
        self.device = torch.device(device)
        # Otherwise every load lists the unused pretraining heads.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        with from_the_hub(
            f"Cannot load the text model {name!r}. Give a model hub id or a folder that transformers saved."
        ):
            self.tokenizer = AutoTokenizer.from_pretrained(name)
            model = AutoModel.from_pretrained(name, dtype=torch.float32)
        self.model = model.to(self.device).eval()
        self.max_tokens = min(self.tokenizer.model_max_length, self.model.config.max_position_embeddings)

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """One float16 array of tokens by dimensions per text, with the start and end markers.

        A text beyond the model's length limit is encoded in consecutive parts, so no word is lost.
        """
        parts = self.tokenizer(
            list(texts),
            truncation=True,
            max_length=self.max_tokens,
            return_overflowing_tokens=True,
            split_special_tokens=True,
        )
        token_ids = parts["input_ids"]
        vectors = {}
        for batch in _batches_by_length(token_ids, TOKENS_PER_BATCH.get(self.device.type, TOKENS_PER_BATCH["cpu"])):
            inputs = self.tokenizer.pad(
                {"input_ids": [token_ids[part] for part in batch]}, padding_side="right", return_tensors="pt"
            )
            states = self.model(**inputs.to(self.device)).last_hidden_state.to("cpu", torch.float16).numpy()
            vectors.update({part: states[row, : len(token_ids[part])] for row, part in enumerate(batch)})
        parts_of_text: list[list[np.ndarray]] = [[] for _ in texts]
        for part, text in enumerate(parts["overflow_to_sample_mapping"]):
            parts_of_text[text].append(vectors[part])
        return [np.concatenate(text_parts) for text_parts in parts_of_text]


def _batches_by_length(token_ids: Sequence[Sequence[int]], tokens_per_batch: int) -> Iterator[list[int]]:
    longest_first = sorted(range(len(token_ids)), key=lambda part: -len(token_ids[part]))
    first = 0
    while first < len(longest_first):
        size = max(1, tokens_per_batch // len(token_ids[longest_first[first]]))
        yield longest_first[first : first + size]
        first += size
