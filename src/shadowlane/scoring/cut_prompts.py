"""Whether a server dropped part of a prompt and answered all the same, as Ollama does.

Only the count of prompt tokens shows it, and we do not know the model's tokenizer. So a count that looks wrong is put
to a test: the same prompt with more words at its end gives a higher count, unless the server cuts both to one size.
"""

import re

from shadowlane.llm.wire.replies import Tokens
from shadowlane.llm.wire.streams import Json

_PADDING_WORDS = 32
_SMALLEST_CUT = 256  # A lower count leaves out what was cached, or is made up.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese.
_ONE_TOKEN_OR_MORE = re.compile(rf"[{_UNSPACED}]{{1,3}}|[^\s{_UNSPACED}]+")
_HALF_A_TOKEN_OR_LESS = re.compile("[A-Za-z ]")


def may_be_cut(request: Json, tokens: Tokens) -> bool:
    """Whether the count is too low for the text, or is the usual size of a context or of half of one."""
    if (count := _read(tokens)) < _SMALLEST_CUT:
        return False
    text = _text(request)
    most = len(text.encode(errors="replace")) - len(_HALF_A_TOKEN_OR_LESS.findall(text)) // 2
    # A server keeps a few tokens from the start as well.
    return count < _fewest(text) or (count < most and any((count + 1) % size <= 13 for size in (1000, 1024)))


def padded(request: Json) -> Json:
    """The request with more words at its end. Its answer is not needed."""
    *others, last = request["messages"]
    longer = last | {"content": last["content"] + " end" * _PADDING_WORDS}
    return request | {"messages": [*others, longer], "max_tokens": 16}


def was_cut(request: Json, tokens: Tokens, when_padded: Tokens) -> bool:
    count = _read(tokens)
    if when_padded.input is None:
        return count < _fewest(_text(request))
    # A count that falls a long way leaves out what the first call put in the cache.
    return 0.9 * count <= _read(when_padded) < count + _PADDING_WORDS / 2


def _read(tokens: Tokens) -> int:
    """Some servers count cached tokens beside the others, and not among them."""
    read, cached = tokens.input or 0, tokens.cached or 0
    return read + cached if cached > read else read


def _fewest(text: str) -> int:
    return len(_ONE_TOKEN_OR_MORE.findall(text))


def _text(request: Json) -> str:
    return " ".join(message["content"] for message in request["messages"])
