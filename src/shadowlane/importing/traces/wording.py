"""A trace's texts as bare words, by which a passage or a reply is found again in a prompt, in any language."""

import html
import re
import unicodedata

import msgspec

from shadowlane.importing.traces.activity import Activity

MIN_WORDS = 3  # Two texts may share fewer words in a row by chance.

_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"  # Scripts in which a word's end is not marked.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ESCAPE = re.compile(r"\\{1,8}(?:[nrtf]|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|U000([0-9a-fA-F]{5}))")


def words_of(text: str) -> str:
    """The words alone, each between spaces, since a prompt may have a passage as JSON, as a repr or in markup."""
    text = _ESCAPE.sub(lambda found: chr(int(found[found.lastindex], 16)) if found.lastindex else " ", text)
    return f" {' '.join(_WORD.findall(unicodedata.normalize('NFKC', html.unescape(text)).casefold()))} "


def prompt_words(span: Activity) -> str:
    """The words of each text that it was given, with a bar between two texts."""
    results = [result for each in span.asked for *_, result in each.calls]
    return "|".join(map(words_of, [*span.prompt, *results, *(each.text for each in span.asked)]))


def result_words(span: Activity) -> str:
    return "|".join(words_of(msgspec.json.encode(each.content).decode()) for each in span.results if each.content)


def phrases(words: str) -> set[tuple[str, ...]]:
    """Every run of words that is just long enough not to recur by chance."""
    listed = words.split()
    return set(zip(*(listed[at:] for at in range(MIN_WORDS)), strict=False))
