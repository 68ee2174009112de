"""Model calls that check a request and do not answer it, as a guardrail's do. They show in where their replies go."""

from shadowlane.importing.traces.activity import Activity
from shadowlane.importing.traces.wording import phrases, prompt_words, words_of


def from_the_opening(replies: list[Activity], retrievals: list[Activity], output: str | None) -> list[Activity]:
    """The calls without those at the start whose reply went into no later prompt or query, nor into the output."""
    if len(replies) < 2 or not _is_finished(replies[0]):
        return replies
    prompts = [*map(prompt_words, [*replies, *retrievals]), words_of(output or "")]
    last_seen = {phrase: at for at, prompt in enumerate(prompts) for phrase in phrases(prompt)}
    for at, span in enumerate(replies[:-1]):
        reply = words_of(span.text or "")
        whole = reply if len(reply.split()) > 1 else f"|{reply}|"  # A prompt may hold one word by chance.
        # A reply in JSON goes on in parts. What the call was itself given may reach a later one without it.
        in_part = any(last_seen.get(phrase, at) > at for phrase in phrases(reply) - phrases(prompts[at]))
        if not _is_finished(span) or in_part or any(whole in f"|{prompt}|" for prompt in prompts[at + 1 :]):
            return replies[at:]
    return replies[-1:]


def may_be_verdict(writer: Activity, replies: list[Activity], lookups: list[Activity]) -> bool:
    """Whether a longer reply may be the answer: one that this call was shown as data, or that came at the same time.

    A check of that reply and a summary of it look alike. A reply that led to a tool or a retrieval was no answer.
    """
    longer = [
        span
        for span in replies
        if _is_longer_answer(span, writer) and not any(each.start >= span.end for each in lookups)
    ]
    if not longer:
        return False
    shown = prompt_words(writer.replace(asked=[each for each in writer.asked if each.role == "user"]))
    return any(span.end > writer.start or words_of(span.text or "") in shown for span in longer)


def may_be_answer(check: Activity, writer: Activity) -> bool:
    """A guardrail's span may be around the call that answers. A later check is shown the answer, and says less."""
    if not (_is_finished(check) and check.start >= writer.end):
        return False
    return _is_longer_answer(check, writer) or words_of(writer.text or "") not in prompt_words(check)


def _is_longer_answer(span: Activity, writer: Activity) -> bool:
    return _is_finished(span) and len(span.text or "") > len(writer.text or "")


def _is_finished(span: Activity) -> bool:
    return bool(span.text) and not (span.calls or span.error or span.failure)
