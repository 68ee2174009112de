"""The local judge's two multilingual models. Importing this module needs the `local` extra."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from shadowlane.errors import ShadowlaneError

# Each with its revision, because stored scores carry the judge's name, and other weights would be another judge.
EMBEDDING = ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42")
ENTAILMENT = ("MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7", "b5113eb38ab63efdd7f280f8c144ea8b13f978ce")
EMBEDDING_TOKENS = 128
ENTAILMENT_TOKENS = 512
BATCH = 8


class Models:
    """The embedding model and the entailment model, loaded, each with a cache of its last results."""

    def __init__(self) -> None:
        self._embedding = _load(transformers.AutoModel, *EMBEDDING)
        self._entailment = _load(transformers.AutoModelForSequenceClassification, *ENTAILMENT)
        # The runs of a record, and the metrics of a run, often ask the same.
        self.embed = lru_cache(maxsize=256)(self._embed)
        self.infer = lru_cache(maxsize=256)(self._infer)

    def _embed(self, texts: tuple[str, ...]) -> NDArray[np.float64]:
        """A unit vector for each text."""
        tokenizer, model = self._embedding
        vectors = np.empty((len(texts), model.config.hidden_size))
        for rows, batch in _batches(tokenizer, texts, EMBEDDING_TOKENS):
            sums = (model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(dim=1)
            vectors[rows] = torch.nn.functional.normalize(sums).numpy()
        return vectors

    def _infer(self, pairs: tuple[tuple[str, str], ...]) -> NDArray[np.float64]:
        """For each premise and hypothesis, the probabilities of entailment and of contradiction."""
        tokenizer, model = self._entailment
        labels = [model.config.label2id[label] for label in ("entailment", "contradiction")]
        chances = np.empty((len(pairs), len(labels)))
        for rows, batch in _batches(tokenizer, pairs, ENTAILMENT_TOKENS):
            chances[rows] = model(**batch).logits.softmax(dim=1)[:, labels].numpy()
        return chances


def _batches(tokenizer: Any, inputs: Sequence[str | tuple[str, str]], tokens: int) -> Iterator[tuple[list[int], Any]]:
    """Inputs of like length go together, because padding costs as much as text."""
    order = sorted(range(len(inputs)), key=lambda row: len("".join(inputs[row])))
    for start in range(0, len(order), BATCH):
        rows = order[start : start + BATCH]
        batch = [inputs[row] for row in rows]
        yield rows, tokenizer(batch, padding=True, truncation=True, max_length=tokens, return_tensors="pt")


def _load(kind: Any, name: str, revision: str) -> tuple[Any, Any]:
    try:
        model = kind.from_pretrained(name, revision=revision, dtype=torch.float32, use_safetensors=True)
        # A user's "[SEP]" is text, and must not end a premise.
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision, split_special_tokens=True)
    except Exception as error:  # The hub, the network and the cache each raise types of their own.
        raise ShadowlaneError(
            f"The local judge cannot load {name}: {error}\n"
            "Its first run downloads 1 GB from Hugging Face. Without a network, set HF_HOME to a copy of that cache."
        ) from error
    return tokenizer, model.requires_grad_(False)
