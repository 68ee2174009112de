"""A trace's contexts: the retrieved passages, as far as they reached a prompt from which the answer came."""

import html
import re
import unicodedata

import msgspec

from shadowlane.importing.traces.activity import Activity
from shadowlane.importing.traces.tree import Node
from shadowlane.scoring.words import content_words, vocabulary

_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"  # Scripts in which a word's end is not marked.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ESCAPE = re.compile(r"\\{1,8}(?:[nrtf]|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|U000([0-9a-fA-F]{5}))")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_MIN_WORDS = 3  # A shorter piece of a passage may be in a prompt by chance.
_GRADING = vocabulary(
    "relevant irrelevant related unrelated useful helpful unhelpful sufficient insufficient enough applicable contain "
    "found nothing none match address query topic user asked retrieved chunk excerpt content output binary score grade "
    "verdict true false null seems appears highly directly partly partially keep discard"
)


def contexts_of(nodes: list[Node], output: str | None) -> list[str] | None:
    """None if they are unknown. A filter between the retrieval and the model often leaves no span of its own."""
    passages = _retrieved(nodes)
    calls = [node for node in nodes if node.span.kind == "model" and not node.inside("retrieval", "rerank")]
    if not (passages and calls):
        return passages
    sources = _sources(calls, _words(output or ""), list(map(_words, passages)))
    # A tool's result stays in the prompt of each later call, but only the first of them lists it.
    results = [_result_words(node.span) for node in calls]
    prompt = "|".join([*map(_prompt_words, sources), *results])
    whole = {text: words for text in passages if (words := _words(text)) in prompt}
    if len(whole) < len(set(passages)) and not all(span.has_prompt and not span.partial for span in sources):
        return None
    for words in sorted(whole.values(), key=len, reverse=True):  # Chunks overlap, and share their headings.
        prompt = prompt.replace(words, " | ")
    kept = [text if text in whole else _part_in(prompt, text) for text in passages]
    # With no passage to be found, they may have been reworded as well as filtered out.
    return [text for text in kept if text] or None


def _retrieved(nodes: list[Node]) -> list[str] | None:
    found: list[list[str] | None] = []
    ranked = 0
    for node in nodes:
        if node.span.kind in ("retrieval", "rerank") and not (node.inside("retrieval", "rerank") or node.span.error):
            if node.span.kind == "rerank":
                del found[ranked:]
                ranked += 1
            found.append(node.span.documents)
    return [text for texts in found for text in texts or ()] if found and None not in found else None


def _sources(calls: list[Node], answer: str, passages: list[str]) -> list[Activity]:
    """The call that wrote the answer, and each whose reply went into it. A call that grades a passage is neither."""
    own = [node.span for node in calls if not node.inside("tool")] or [calls[-1].span]
    writers = (span for span in reversed(own) if span.text and answer in _words(span.text))
    writer = next(writers, own[-1])
    found, later = [], [answer]
    for span in (node.span for node in reversed(calls)):
        reply = _words(span.text or "")
        if span is writer or (any(reply in text for text in later) and _tells(reply, _prompt_words(span), passages)):
            found.append(span)
            later.append(_prompt_words(span))
        later.append(_result_words(span))
    return found


def _tells(reply: str, prompt: str, passages: list[str]) -> bool:
    """Whether a reply passes on something of its prompt's passages, or is only a verdict such as "not relevant".

    A verdict is made of words about grading and of words that the rest of the prompt dictates.
    """
    if len(reply.split()) < (2 if any(reply in each for each in passages) else _MIN_WORDS):
        return False
    shown = [each for each in passages if each.strip() and each in prompt]
    for each in shown:
        prompt = prompt.replace(each, " | ")
    dictated = vocabulary(prompt) - vocabulary(" ".join(shown)) if shown else frozenset()
    return any(not word.occurs_in(_GRADING) and not word.occurs_in(dictated) for word in content_words(reply))


def _part_in(prompt: str, passage: str) -> str:
    """The sentences that are left of a passage that was shortened, or was split between two calls."""
    pieces = [(piece, _words(piece)) for piece in _SENTENCE_END.split(passage)]
    found = [(piece, words) for piece, words in pieces if words.strip() and words in prompt]
    return " ".join(piece for piece, _ in found) if any(len(words.split()) >= _MIN_WORDS for _, words in found) else ""


def _prompt_words(span: Activity) -> str:
    results = [result for each in span.asked for *_, result in each.calls]
    return "|".join(map(_words, [*span.prompt, *results, *(each.text for each in span.asked)]))


def _result_words(span: Activity) -> str:
    return "|".join(_words(msgspec.json.encode(each.content).decode()) for each in span.results if each.content)


def _words(text: str) -> str:
    """The words alone, each between spaces, since a prompt may have a passage as JSON, as a repr or in markup."""
    text = _ESCAPE.sub(lambda found: chr(int(found[found.lastindex], 16)) if found.lastindex else " ", text)
    return f" {' '.join(_WORD.findall(unicodedata.normalize('NFKC', html.unescape(text)).casefold()))} "
