"""Text as words that can be compared across inflections, number formats and scripts without spaces."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Set
from functools import lru_cache
from typing import NamedTuple

STEM_LENGTH = 5

_FUNCTION_WORDS = """
    a about above after again all also although am an and another any are as at be because been before being below
    between both but by can could d did do does doing during each either etc even for from further had has have having
    he her here hers him his how however i if in into is it its itself just ll m may me might more most much must my no
    nor not of off on once only or other our out over own re s same shall she should so some such t than that the their
    them then there therefore these they this those though through thus to too under until up upon us ve very was we
    were what when where whether which while who whom whose why will with within would yes you your
    additionally finally furthermore moreover overall maybe perhaps probably unfortunately
    aber alle allerdings als also auch auf aus außerdem bei beim bis da dabei daher damit dann das dass dem den denn der
    deren des dessen die dies diese diesem diesen dieser dieses doch du durch ein eine einem einen einer eines er es
    etwa für gibt habe haben hat hatte hatten hier ich ihm ihn ihnen ihr ihre ihrem ihren ihrer im ins ist ja jedoch
    kann kein keine können leider man mit muss müssen nach nein nicht noch nur ob oder sehr sein seine seinem seinen
    seiner sich sie sind soll sowie über um und uns unter vom von vor wann war waren warum weil welche welcher welches
    wenn wer werden wie wir wird wo wurde wurden zu zudem zum zur zwischen vermutlich vielleicht wahrscheinlich
"""
# With these an answer speaks of itself and its sources, so the sources cannot be expected to hold them.
_FRAMING_WORDS = """
    according answer answers based context contexts document documents example following follows given include includes
    including information mention mentioned mentions note passage passages provide provided provides question source
    sources stated states step steps suggests summary sure text
    antwort basierend beispiel bereitgestellten dokument dokumente dokumenten folgende folgenden frage gemäß information
    informationen kontext laut quelle quellen schritt schritte vorliegenden zufolge zusammenfassung
"""
_EMPTY = frozenset((_FUNCTION_WORDS + _FRAMING_WORDS).casefold().split())
_EMPTY_CHINESE = re.compile(
    "根据|提供|上下文|文档|资料|信息|内容|答案|问题|以下|如下|上述|此外|因此|所以|但是|不过|可能|什么|[的了是在和与及或也都而并但这那其该我你您他她它们吗呢]"
)

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
_TOKEN = re.compile(
    rf"(?P<whole>\d+(?:[.,]\d{{3}}(?!\d))*)(?:[.,](?P<fraction>\d+))?|(?P<unspaced>[{_UNSPACED}]+)|[^\W\d_{_UNSPACED}]+"
)
_ENDING = re.compile(r"(?<=...)(?:ing|ies|e[dmnrs]|[esy])$")
_GERMAN = re.compile(r"(?i)[äöüß]|\b(?:der|die|das|de[mns]|ein\w{0,2}|und|ist|sind|wird|von|mit|im|zu[mr]?|nicht)\b")


class Word(NamedTuple):
    forms: tuple[str, ...]  # It occurs in a text whose vocabulary holds any of these.
    weight: float = 1.0
    exact: bool = False  # A number or a name, for which there is no paraphrase.

    def occurs_in(self, vocabulary: Set[str]) -> bool:
        return not vocabulary.isdisjoint(self.forms)


@lru_cache(maxsize=256)  # The runs of a record, and the metrics of a run, mostly look at the same texts.
def vocabulary(text: str) -> frozenset[str]:
    """Every form in which a word can occur in this text."""
    forms = frozenset(form for word in all_words(text) for form in word.forms)
    return forms.union(re.findall(f"[{_UNSPACED}]", _normal(text)))


def all_words(text: str) -> frozenset[Word]:
    return frozenset(_words(_normal(text), frozenset()))


@lru_cache(maxsize=256)
def content_words(text: str) -> frozenset[Word]:
    return frozenset(_words(_EMPTY_CHINESE.sub(" ", _normal(text)), _EMPTY))


def telling_words(text: str) -> frozenset[Word]:
    """The content words, or all words where a short text has no others: "The Who"."""
    return content_words(text) or all_words(text)


def weight(words: Iterable[Word]) -> float:
    return sum(word.weight for word in words)


def word_cosine(first: str, second: str) -> float:
    """The cosine between two texts as sets of content words, or of all words where one has no others."""
    for words in (content_words, all_words):
        a, b = ({form for word in words(text) for form in word.forms} for text in (first, second))
        if a and b:
            return len(a & b) / math.sqrt(len(a) * len(b))
    return 0.0


def _normal(text: str) -> str:
    # NFKC would turn the Chinese comma between two numbers into a decimal comma.
    return unicodedata.normalize("NFKC", text.replace("，", " "))


def _words(text: str, skipped: frozenset[str]) -> Iterator[Word]:
    capitals_mark_names = not _GERMAN.search(text)
    for position, token in enumerate(_TOKEN.finditer(text)):
        if whole := token["whole"]:
            digits = re.sub("[.,]", "", whole).lstrip("0")
            yield Word((f"{digits}.{(token['fraction'] or '').rstrip('0')}",), exact=True)
        elif run := token["unspaced"]:
            # Word boundaries are unknown, so a character counts as half a word, and occurs if it does with a neighbour.
            for at in range(len(run)):
                pairs = (run[start : start + 2] for start in (at - 1, at) if 0 <= start < len(run) - 1)
                yield Word(tuple(pairs) or (run,), weight=0.5)
        elif (word := token[0].casefold()) not in skipped:
            is_name = capitals_mark_names and position > 0 and token[0][0].isupper()
            yield Word((_ENDING.sub("", word)[:STEM_LENGTH],), exact=is_name)
