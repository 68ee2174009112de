"""Which setting of a request a server refuses, and the least change that it would take.

A change is made only to requests that would be refused for the same reason. So it is tied to the value, if that is what
the server minds, and to the other fields that the server names beside the setting.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from shadowlane.llm.wire.complaints import complaints, is_quoted, words
from shadowlane.llm.wire.endings import token_limit
from shadowlane.llm.wire.streams import Json

_SAMPLING = """top_logprobs logprobs seed min_p top_k top_p repeat_penalty repetition_penalty presence_penalty
    frequency_penalty temperature""".split()  # noqa: SIM905
_EFFORTS = ["reasoning_effort", "reasoning.effort", "output_config.effort"]
_THINKING = [*_EFFORTS, "thinking_budget", "enable_thinking", "reasoning", "thinking"]
_LIMITS = ["max_tokens", "max_completion_tokens", "max_output_tokens"]
# Any other value of these changes the question, or lets the provider keep it.
_ONLY_AS = {
    "store": False,
    "n": 1,
    "parallel_tool_calls": True,
    "modalities": ["text"],
    "prompt_cache_retention": "24h",
}
_DEPENDENT = {"thinking.type": "thinking.budget_tokens", "logprobs": "top_logprobs"}
_OTHERS = """stream_options prompt_cache_key prediction speed reasoning.summary reasoning_format include_reasoning
    verbosity text.verbosity""".split()  # noqa: SIM905
# Those that only some servers have. A stored request may hold them, and does not say which server it went to.
_OF_SOME_SERVERS = """service_tier top_a typical_p min_tokens best_of length_penalty do_sample cache_prompt random_seed
    keep_alive mirostat mirostat_tau mirostat_eta repeat_last_n dry_multiplier reasoning_split
    chat_template_kwargs""".split()  # noqa: SIM905
# All that may change. Of two settings that a server refuses together, the earlier gives way.
SETTINGS = [*_ONLY_AS, *_OTHERS, *_OF_SOME_SERVERS, *_SAMPLING, *_THINKING, *_LIMITS]

# Servers that translate a request complain of it in their own terms.
_ALSO_CALLED = {
    "penalty": ["presence_penalty", "frequency_penalty"],
    "thinking": _EFFORTS[:2],
    "reasoning": _EFFORTS[:1],
    "effort": _EFFORTS,
    "verbosity": ["text.verbosity"],
    "budgettokens": ["thinking"],
    **dict.fromkeys(("maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens"), _LIMITS),
}
_LEVELS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]
_HIGHEST = {"temperature": 2, "top_p": 1}  # A value above these is a mistake at any provider.
_LEAST_LIMIT = 512  # A smaller number in a message is a status or a lower bound.

_NAME = re.compile(r"(?<![\w/-])(?:maximum tokens|[a-z]\w*(?:\.\w+)*+)(?![/-]\w)", re.I | re.A)
_WRAPPER = re.compile(r"^(?:(?:body|request|extra_body|generation_?config|inference_?config)\.)+", re.I)
_SENTENCE_END = re.compile(r"(?<=[.;!?])\s+|\n(?! )")
_REFUSAL = re.compile(
    r"\bun(?:supported|recogni[sz]ed|known|expected)|\b(?:deprecated|extraneous|incompatible|mutually|no longer)"
    r"|(?:not|n't) (?:\w+ ){0,2}(?:support|permit|allow|accept|enabled|available|recogni|compatible"
    r"|both|specif|used|disab)"
    r"|\bonly (?:be|the default|\d|one of|supported|allowed|available)",
    re.I,
)
_REMEDY = re.compile(r"\b(?:use|try|expected|did you mean|(?<!not )(?:supported|allowed|valid) \w+s(?: are|:))", re.I)
_OF_THE_VALUE = re.compile(r"\b(?:values?|only|must|should|range|between|greater|less|other than|disabled)\b", re.I)
_ONE_VALUE = re.compile(r"\bonly (?:the default|be set to \d|\d\S* is)", re.I)
_OF_THE_QUESTION = re.compile(r"\bschema\b|\b(?:messages|input|contents?|system|tools|functions)(?:\.|\[)\d", re.I)
_OF_THE_PROMPT = re.compile(r"\b(?:context|max_model_len|prompt|messages|inputs?\W+(?:tokens|length))\b", re.I)
_BOUND = re.compile(
    r"[<>≤]|\b(?:at most|(?:less|lower|be greater) than|exceeds?|maximum|range|between|too large)\b", re.I
)
_LIMIT_NAME = re.compile(r"\bmax_?(?:completion|output|new)?_?tokens\b", re.I)
_TOO_MANY = re.compile(r"\barray too long\b", re.I)
_BYTES_IN_TOKEN = 4
_NUMBER = re.compile(r"(?<![\w.-])(\d{1,3}(?:,\d{3})+|\d{1,9})(?![\w-]|\.\d)")


class Change(NamedTuple):
    """One setting to remove, to rename or to give another value.

    Args:
        setting: Its path in a request, such as `reasoning.effort`.
        when: Other fields, or the setting itself, and the state that each must be in. None stands for absent.
        renamed: Its new name.
        value: Its new value. With neither this nor a new name, it is removed.
        over: Change only a number above this.
    """

    setting: str
    when: tuple[tuple[str, Any], ...] = ()
    renamed: str | None = None
    value: str | int | None = None
    over: int | None = None

    @property
    def mark(self) -> str:
        name = self.setting.removesuffix(".type")
        return f"{name}->{to}" if (to := self.renamed or self.value) else name

    def fits(self, request: Json) -> bool:
        value = _at(request, self.setting)
        if value is None or value != _ONLY_AS.get(self.setting, value):
            return False
        if self.over is not None and not (isinstance(value, int) and value > self.over):
            return False
        return all(_state(_at(request, path), exact=path == self.setting) == state for path, state in self.when)

    def made(self, request: Json) -> Json:
        if self.renamed:
            return {self.renamed: request[self.setting]} | _with(request, self.setting, None)
        if dependent := _DEPENDENT.get(self.setting):
            request = _with(request, dependent, None)
        return _with(request, self.setting, self.value)


def changes_asked(error: bytes, request: Json, fixed: Collection[str] = ()) -> dict[str, list[Change]]:
    """Each message in an error's body, and what it asks to have changed, apart from the fields that are `fixed`."""
    question = _question(request)
    return {each: _changes(each, request, question, fixed) for each in complaints(error)}


def refuses_a_parameter(error: bytes, request: Json) -> bool:
    """Whether an error says that the server does not take one of the request's fields, as opposed to its prompt."""
    question, limit = _question(request), token_limit(request) or 0
    for complaint in complaints(error):
        # Where the prompt and the limit do not fit together, the larger of the two is at fault.
        if _minds_limit(complaint, limit) and (
            not _OF_THE_PROMPT.search(complaint) or limit * _BYTES_IN_TOKEN > len(json.dumps(request))
        ):
            return True
        for sentence in _sentences(complaint):
            if (_REFUSAL.search(sentence) or _TOO_MANY.search(sentence)) and any(_named(sentence, request, question)):
                return True
    return False


def halved_limit(error: bytes, request: Json) -> int | None:
    """Half of the request's token limit, if the error says that it is too high and half is still of use."""
    limit = token_limit(request) or 0
    minded = limit >= _LEAST_LIMIT and any(_minds_limit(each, limit) for each in complaints(error))
    return limit // 2 if minded else None


def _minds_limit(complaint: str, limit: int) -> bool:
    return bool(limit and _BOUND.search(complaint) and (_LIMIT_NAME.search(complaint) or limit in _numbers(complaint)))


def _question(request: Json) -> str:
    return words([value for name, value in request.items() if name not in (*SETTINGS, "model")])


def _sentences(complaint: str) -> list[str]:
    """Each without its advice, which names fields that are not at fault."""
    return [_REMEDY.split(each.replace("tool use", "tools"))[0] for each in _SENTENCE_END.split(complaint)]


def _numbers(complaint: str) -> list[int]:
    return [int(each.replace(",", "")) for each in _NUMBER.findall(complaint)]


def _changes(complaint: str, request: Json, question: str, fixed: Collection[str]) -> list[Change]:
    if _OF_THE_QUESTION.search(complaint):
        return []
    found = []
    for sentence in _sentences(complaint):
        named = list(dict.fromkeys(_named(sentence, request, question)))
        for setting in (each for each in SETTINGS if each in named and not _is_fixed(each, fixed)):
            beside = [each for each in named if not (_is_fixed(each, [setting]) or each in _LIMITS)]
            rule = _for_limit if setting in _LIMITS else _for_setting
            changes = rule(setting, beside, sentence, complaint, request)
            if changes := [it for it in changes if it.fits(request) and not _is_fixed(it.renamed or it.setting, fixed)]:
                found += changes
                break
    return found


def _for_setting(setting: str, beside: list[str], sentence: str, complaint: str, request: Json) -> list[Change]:
    value, said = _at(request, setting), words(complaint)
    # Many models take no sampling settings while they think, and do not say that this is why.
    when = tuple((path, _state(_at(request, path))) for path in [*beside, *(_THINKING if setting in _SAMPLING else ())])
    state = _state(value, exact=True)
    of_the_value = _OF_THE_VALUE.search(sentence) or (not isinstance(value, dict) and words(str(value)) in said)
    if (of_the_value and not (setting in _SAMPLING and _ONE_VALUE.search(complaint))) or setting == "thinking":
        when += ((setting, state),)
    if setting in _EFFORTS and value in _LEVELS and not beside:
        offered = [at for at, level in enumerate(_LEVELS) if level != value and f" {level} " in said]
        if offered:  # A tie goes to the higher, since "none" is another kind of answer.
            nearest = min(offered, key=lambda at: (abs(at - _LEVELS.index(value)), -at))
            return [Change(setting, ((setting, value),), value=_LEVELS[nearest])]
    no_budget = " adaptive " in said or (_REFUSAL.search(sentence) and re.search(r"\.enabled|budget_tokens", sentence))
    if setting == "thinking" and state == "enabled" and no_budget and not beside:
        return [Change("thinking.type", (("thinking.type", "enabled"),), value="adaptive")]
    if setting == "store" and (of_the_value or beside):
        return []  # The server knows the field, so without it the request might be kept.
    if setting in _HIGHEST and not (isinstance(value, int | float) and 0 <= value <= _HIGHEST[setting]):
        return []
    narrower = (setting in _EFFORTS or setting in _HIGHEST) and _OF_THE_VALUE.search(sentence)
    return [Change(setting, when)] if narrower or _REFUSAL.search(sentence) else []


def _for_limit(setting: str, beside: list[str], sentence: str, complaint: str, request: Json) -> list[Change]:
    """A token limit is never removed, since it bounds what a call costs."""
    if _OF_THE_PROMPT.search(complaint) or not isinstance(limit := request[setting], int):
        return []
    numbers = _numbers(complaint)
    if _BOUND.search(complaint) and (most := max((n for n in numbers if _LEAST_LIMIT <= n < limit), default=0)):
        most -= bool(re.search(rf"(?:less than|<) \W?{most}|{most} \(exclusive", complaint))
        if most % 100 and -most % 256 > 2:
            return []  # A model's own maximum is round. This is the room that one prompt has left.
        budget = Change("thinking.budget_tokens", value=most * 3 // 4, over=most - 1)  # It must be under the limit.
        return [Change(setting, value=most, over=most), budget]
    other = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}.get(setting)
    if other and _REFUSAL.search(sentence) and not _OF_THE_VALUE.search(sentence) and setting in sentence:
        return [Change(setting, renamed=other)]
    return []


def _named(sentence: str, request: Json, question: str) -> Iterator[str]:
    """The request's fields that a sentence names in its own words."""
    paths = [path for path in (*SETTINGS, *request) if _at(request, path) is not None]
    paths = [path for path in paths if path not in ("model", "messages", "input", "system", "instructions")]
    for mention in _NAME.finditer(sentence):
        name = _WRAPPER.sub("", mention[0]).replace("maximum ", "max")
        # What is refused inside `thinking` is its kind.
        name = _plain("thinking" if name.startswith("thinking.") else name)
        found = [inner for path in paths if _plain(path) == name for inner in _settings_in(request, path)]
        if found := found or [path for path in _ALSO_CALLED.get(name, ()) if path in paths]:
            yield from () if is_quoted(mention, question) else found


def _settings_in(request: Json, path: str) -> list[str]:
    """An object that holds nothing but settings, as `output_config` may, stands for them."""
    inner = [f"{path}.{name}" for name in value] if isinstance(value := _at(request, path), dict) else []
    return inner if inner and path not in SETTINGS and set(inner) <= set(SETTINGS) else [path]


def _plain(name: str) -> str:
    return re.sub("[_.]", "", name.lower())


def _is_fixed(path: str, fixed: Collection[str]) -> bool:
    return any(f"{path}.".startswith(f"{each}.") or each.startswith(f"{path}.") for each in fixed)


def _state(value: Any, exact: bool = False) -> Any:
    """As much of a value as a server's refusal is likely to depend on."""
    if isinstance(value, dict):
        return str(value.get("type") or value.get("effort") or value.get("enabled"))
    if isinstance(value, list):
        return bool(value)
    return value if exact or value is None or isinstance(value, str | bool) else True


def _at(request: Json, path: str) -> Any:
    outer, _, inner = path.partition(".")
    value = request.get(outer)
    return value if not inner else value.get(inner) if isinstance(value, dict) else None


def _with(request: Json, path: str, value: Any) -> Json:
    """A copy with another value at the path. None removes it, and the object around it if that is then empty."""
    outer, _, inner = path.partition(".")
    if inner:
        value = _with(request[outer], inner, value) or None
    return (
        {name: each for name, each in request.items() if name != outer} if value is None else request | {outer: value}
    )
