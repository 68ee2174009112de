"""How an answer or a list of passages differs from the primary's, in one of a few words. A service runs this."""

from typing import Any, Literal

TextChange = Literal["empty", "filled", "word", "quarter", "half", "double", "fourfold"]
ContextChange = Literal["nothing", "something", "reordered", "fewer", "more", "some_other", "all_other"]

_LONGEST_WORD = 40
_LEAST_DIFFERENCE = 10  # Characters. "No." is not usefully half as long as "Yes, sir."


def text_change(before: Any, after: Any) -> TextChange | None:
    """For two values that differ. None if they are not texts, or only their words differ."""
    before, after = "" if before is None else before, "" if after is None else after
    had, has = (not isinstance(each, str) or bool(each and not each.isspace()) for each in (before, after))
    if had != has:
        return "empty" if had else "filled"
    if not (had and isinstance(before, str) and isinstance(after, str)):
        return None
    old, new = len(before), len(after)
    if old <= _LONGEST_WORD >= new and _is_word(before) and _is_word(after):
        return "word"
    if abs(new - old) < _LEAST_DIFFERENCE:
        return None
    if 3 * new <= 2 * old:
        return "quarter" if 3 * new < old else "half"
    if 2 * new >= 3 * old:
        return "fourfold" if new > 3 * old else "double"
    return None


def context_change(before: list[str], after: list[str]) -> ContextChange:
    """For two lists that differ."""
    if not (before and after):
        return "nothing" if before else "something"
    had, has = set(before), set(after)
    if had == has and len(before) == len(after):
        return "reordered"
    if has <= had and len(after) < len(before):
        return "fewer"
    if had <= has and len(after) > len(before):
        return "more"
    return "all_other" if had.isdisjoint(has) else "some_other"


def _is_word(text: str) -> bool:
    """Such as a label or a number. A sentence in a script without spaces has punctuation, and so is not one."""
    word = text.strip()
    return " " not in word and (word.isascii() or word.replace("_", "").replace("-", "").isalnum())
