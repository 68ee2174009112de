"""A token-classification model that answers each line of JSON text with its spans. It needs the `local` extra."""

import json
import re
import sys
from collections.abc import Iterator

import torch
import transformers

from shadowlane.errors import ShadowlaneError

WINDOW_TOKENS = 256  # A model that was trained on sentences misses more in a longer window.
SHARED_TOKENS = 32  # Between two windows, so that no name is only ever seen in halves.
IMPERSONAL = frozenset({"O", "MISC", "ORG"})


class ModelDetector:
    """A loaded model and its tokenizer. Calling it with a text gives the spans that are personal."""

    def __init__(self, name: str) -> None:
        try:
            model = transformers.AutoModelForTokenClassification.from_pretrained(name, use_safetensors=True)
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, split_special_tokens=True)
            self._tokenizer = tokenizer.backend_tokenizer
        except Exception as error:  # The hub, the network and the cache each raise types of their own.
            raise ShadowlaneError(
                f"Cannot load the detector {name!r}: {error}\n"
                'Give a token-classification model by its name or folder, or a function as "package.module:name".'
            ) from error
        self._labels = {number: re.sub("^[BIESLU]-", "", label) for number, label in model.config.id2label.items()}
        if "O" not in self._labels.values():  # Any other model would load too, and answer at random.
            raise ShadowlaneError(f"The detector {name!r} is no token-classification model: it has no label 'O'.")
        self._model = model.requires_grad_(False)
        self._window = min(WINDOW_TOKENS, tokenizer.model_max_length) - 2
        self._edges = [[] if token is None else [token] for token in (tokenizer.cls_token_id, tokenizer.sep_token_id)]
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def __call__(self, text: str) -> list[tuple[int, int, str]]:
        """Whole words, with neighbours of one label joined."""
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        word_of = encoding.word_ids
        words: dict[int, tuple[int, int]] = {}
        for word, (start, end) in zip(word_of, encoding.offsets, strict=True):
            words[word] = words.get(word, (start, end))[0], end
        labels: dict[int, str] = {}
        for token, label in self._labelled(encoding.ids):
            if label not in IMPERSONAL:
                labels.setdefault(word_of[token], label)
        spans: list[tuple[int, int, str]] = []
        for word, label in sorted(labels.items()):
            start, end = words[word]
            if spans and spans[-1][2] == label and text[spans[-1][1] : start] in ("", " "):
                start = spans.pop()[0]
            spans.append((start, end, label))
        return spans

    def _labelled(self, tokens: list[int]) -> Iterator[tuple[int, str]]:
        before, after = self._edges
        for first in range(0, max(len(tokens) - SHARED_TOKENS, bool(tokens)), self._window - SHARED_TOKENS):
            window = tokens[first : first + self._window]
            best = self._model(torch.tensor([before + window + after])).logits[0].argmax(dim=1).tolist()
            yield from enumerate((self._labels[number] for number in best[len(before) :][: len(window)]), first)


def main(name: str) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # What a library prints is no answer.
    torch.set_num_threads(1)
    try:
        detect = ModelDetector(name)
    except ShadowlaneError as error:
        print(json.dumps(str(error)), file=answers, flush=True)
        return
    for line in sys.stdin:
        # One character for another, since a tokenizer refuses a lone surrogate and positions must not move.
        print(json.dumps(detect(json.loads(line).encode(errors="replace").decode())), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
