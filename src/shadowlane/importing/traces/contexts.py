"""A trace's contexts: the retrieved passages, as far as they reached a prompt from which the answer came."""

import re

from shadowlane.importing.traces.activity import Activity
from shadowlane.importing.traces.tree import Node
from shadowlane.importing.traces.wording import MIN_WORDS, phrases, prompt_words, result_words, words_of
from shadowlane.scoring.words import content_words, vocabulary

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
_GRADING = vocabulary(
    "relevant irrelevant related unrelated useful helpful unhelpful sufficient insufficient enough applicable contain "
    "found nothing none match address query topic user asked retrieved chunk excerpt content output binary score grade "
    "verdict true false null seems appears highly directly partly partially keep discard"
)


def contexts_of(nodes: list[Node], own: list[Activity], output: str | None) -> list[str] | None:
    """None if they are unknown. A filter between the retrieval and the model often leaves no span of its own.

    `own` are the model calls that can have written the output.
    """
    passages = _retrieved(nodes)
    calls = [node.span for node in nodes if node.span.kind == "model" and not node.inside("retrieval", "rerank")]
    if not (passages and calls):
        return passages
    answer, ids = words_of(output or ""), {span.id for span in own}
    own = [span for span in calls if span.id in ids] or calls[-1:]
    writer = next((span for span in reversed(own) if span.text and answer in words_of(span.text)), own[-1])
    # A tool's result stays in the prompt of each later call, but only the first of them lists it.
    results = list(map(result_words, calls))
    sure, possible = _sources(calls, writer, answer, list(map(words_of, passages)))
    kept = _reached(passages, sure, results)
    return kept if sure == possible or kept == _reached(passages, possible, results) else None


def _reached(passages: list[str], sources: list[Activity], results: list[str]) -> list[str] | None:
    prompt = "|".join([*map(prompt_words, sources), *results])
    whole = {text: words for text in passages if (words := words_of(text)) in prompt}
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


def _sources(
    calls: list[Activity], writer: Activity, answer: str, passages: list[str]
) -> tuple[list[Activity], list[Activity]]:
    """The call that wrote the answer and each whose reply went into it: those that surely did, and all that may."""
    sure, possible = [], []
    later = [(answer, True)]  # Each text that follows, and whether it surely led to the answer.
    for span in reversed(calls):
        reply = words_of(span.text or "")
        went = [is_sure for text, is_sure in later if reply in text]
        tells = span is writer or (bool(went) and _tells(span, reply, calls, passages))
        if tells is not False:
            is_sure = span is writer or bool(tells and any(went))
            possible.append(span)
            sure += [span] * is_sure
            later.append((prompt_words(span), is_sure))
        later.append((result_words(span), True))
    return sure, possible


def _tells(span: Activity, reply: str, calls: list[Activity], passages: list[str]) -> bool | None:
    """Whether a reply passes on something of its prompt's passages, or is only a verdict such as "not relevant".

    None if nothing shows which, since a paraphrase and a verdict may both be in words of the model's own.
    """
    if len(reply.split()) < MIN_WORDS:
        return len(reply.split()) > 1 and any(reply in each for each in passages)
    prompt = prompt_words(span)
    shown = [each for each in passages if each.strip() and each in prompt]
    rest = prompt
    for each in shown:
        rest = rest.replace(each, " | ")
    if shown and reply in rest and not any(reply in each for each in shown):  # Its instructions dictate the reply.
        return False
    if phrases(reply) & phrases(prompt) & phrases("|".join(shown or passages)):
        return True
    # A stock reply is the same for other passages.
    alike = (prompt_words(each) for each in calls if each.text == span.text and each is not span)
    if shown and any(not any(each in other for each in shown) for other in alike):
        return False
    dictated = vocabulary(rest) - vocabulary(" ".join(shown)) if shown else frozenset()
    is_verdict = all(word.occurs_in(_GRADING) or word.occurs_in(dictated) for word in content_words(reply))
    return False if is_verdict else None


def _part_in(prompt: str, passage: str) -> str:
    """The sentences that are left of a passage that was shortened, or was split between two calls."""
    pieces = [(piece, words_of(piece)) for piece in _SENTENCE_END.split(passage)]
    found = [(piece, words) for piece, words in pieces if words.strip() and words in prompt]
    return " ".join(piece for piece, _ in found) if any(len(words.split()) >= MIN_WORDS for _, words in found) else ""
