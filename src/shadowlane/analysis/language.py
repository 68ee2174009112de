"""The language of a text, where it can be told."""

import logging
import re
from functools import cache, lru_cache
from typing import Any

from shadowlane.analysis.function_words import ENGLISH, NOT_ENGLISH
from shadowlane.analysis.prose import HAN, UNSPACED, length_of, prose
from shadowlane.analysis.words import runs_of_letters

_READ, _CLASSIFIED = 600, 200  # Characters before, and after, all but prose is taken out.
_FEWEST_WORDS, _FEWEST_LETTERS = 3, 10
_LEAST_PROBABILITY = 0.5
_NO_LANGUAGE = "zxx"
_WITHOUT_SPACES = re.compile(f"[{HAN}{UNSPACED}\u3040-\u30ff\uac00-\ud7af]")
_ONLY_ENGLISH = frozenset(
    {"the", "what", "which", "when", "where", "who", "why", "how", "and", "with", "this", "that", "you", "please"}
)
_COMMON_ENGLISH = ENGLISH | _ONLY_ENGLISH


def language_of(text: str) -> str | None:
    """Its ISO 639-1 code. None for a text that is too short or too unclear."""
    return _language(" ".join(prose(text[:_READ]).split())[:_CLASSIFIED])


def model_failed() -> bool:
    """Whether some text got no language only because the model could not be loaded."""
    return bool(_model.cache_info().currsize) and _model() is None


@lru_cache(maxsize=4096)
def _language(text: str) -> str | None:
    words = runs_of_letters(text)
    if length_of("".join(words)) < _FEWEST_LETTERS or (len(words) < _FEWEST_WORDS and not _WITHOUT_SPACES.search(text)):
        return None
    if text.isascii() and _is_plainly_english(words):
        return "en"
    code, probability = model.classify(text) if (model := _model()) else (_NO_LANGUAGE, 0)
    return str(code) if probability > _LEAST_PROBABILITY and code != _NO_LANGUAGE else None


def _is_plainly_english(words: list[str]) -> bool:
    """This is several times quicker than the model, which a small English experiment then never loads."""
    common = _COMMON_ENGLISH.intersection(words)
    return (
        len(common) >= max(2, len(words) / 4) and not _ONLY_ENGLISH.isdisjoint(common) and NOT_ENGLISH.isdisjoint(words)
    )


@cache
def _model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    try:
        model = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    except OSError as error:
        message = "Languages are left out, because their model needs 70 MB in a temporary folder: %s. Set TMPDIR."
        logging.getLogger("shadowlane").warning(message, error)
        return None
    # The others are mostly dialects, which would take Chinese and Arabic texts from `zh` and `ar`.
    # `set_languages` would rule them out too, but with a second copy of the model that is slower to read.
    model.nb_pc[[len(code) != 2 and code != _NO_LANGUAGE for code in model.nb_classes]] = -1e9
    return model
