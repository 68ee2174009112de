"""The reasoning that a server leaves at the start of a reply's text.

The same tags can be an answer's subject, so one counts only where a model's template would put it.
"""

import re
from typing import Any

_NAMES = ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")
_CLOSERS = {f"<{name}>": f"</{name}>" for name in _NAMES} | {
    "[think]": "[/think]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|channel>thought": "<channel|>",  # Gemma
    "<|start_thinking|>": "<|end_thinking|>",  # Cohere
    "<|begin_of_thought|>": "<|end_of_thought|>",
}
_FIRST_CHANNEL = "<|channel|>analysis<|message|>"
_FINAL_CHANNEL = "<|end|><|start|>assistant<|channel|>final<|message|>"


def _any_of(*tags: str) -> str:
    """A pattern for the tags in any case, but for Mistral's, which could then be the text of a link."""
    return "|".join(f"(?-i:{re.escape(tag.upper())})" if tag[0] == "[" else re.escape(tag) for tag in tags)


_FLAGS = re.IGNORECASE | re.ASCII
_OPENER = re.compile(rf"\s*({_any_of(*_CLOSERS)})", _FLAGS)
_TAG = re.compile(f"({_any_of(*_CLOSERS, _FIRST_CHANNEL)})|{_any_of(*_CLOSERS.values(), _FINAL_CHANNEL)}", _FLAGS)
_OPENER_OF = {closer: opener for opener, closer in _CLOSERS.items()} | {_FINAL_CHANNEL: _FIRST_CHANNEL}
# A closer is quoted if a quotation opens just before it. A mark that ends one may be the reasoning's last character.
_CLOSER_OF = {
    opener: re.compile(rf"(?<![\s(\[=][`'\"]){_any_of(closer)}|{_any_of(closer)}(?![`'\"])", _FLAGS)
    for opener, closer in _CLOSERS.items()
}
_MOST_MENTIONS = 20

# Some templates open the section in the prompt, so that a reply has only the closer. The first kind of model may have
# such a template, and the second never does.
_OPENS = re.compile(r"deepseek|qwen|qwq|glm|minimax|kimi|nemotron|exaone|olmo|step-?3|seed-oss|gpt-oss", _FLAGS)
_NEVER_OPENS = re.compile(r"(?<![a-z0-9])(gpt-\d|o\d(?![a-z0-9])|claude|gemini|grok)", _FLAGS)
_IN_WORDS = re.compile(r"(?:think|thinking|thought|reasoning)\W{1,3}tag")

# What follows a tag that is a word of a sentence.
_GOES_ON = re.compile(r"[,;:!?)\]}’”»」』。，、]|['.](?!\w)|</| +(?![A-Z])[^\W\d]| +\(|\Z")
_PLACEHOLDER = re.compile("[ .…/]*")
_UNSPACED = re.compile(r"[^\W\x00-\u2e7f]{2}")  # Letters of scripts that put no space between words.

# The channels of gpt-oss. A server that skips special tokens leaves only their names.
_HARMONY = re.compile(r"\s*(?:<\|start\|>assistant)?<\|channel\|>(?:analysis|commentary|final)[^\n]{0,200}?<\|message")
_CHANNEL = re.compile(r"<\|channel\|>(\w+)[^\n]{0,200}?<\|message\|>")
_CHANNEL_END = re.compile(r"<\|(?:end|call|start|channel)\|>")
_LAST_TOKEN = re.compile(r"<\|(?:return|end)\|>\s*\Z")
_BARE_CHANNELS = re.compile(r"\s*analysis(?:\w.*?(?<![\s`'\"])assistantfinal|(?:We|The|User|Need) .*)", re.DOTALL)


class Asked:
    """The request that a model answered, as data in any form. It is searched only if a reply has a bare closer."""

    def __init__(self, request: Any) -> None:
        self._request = request
        self._found: dict[str, tuple[bool, bool]] = {}

    def mentions(self, closer: str) -> tuple[bool, bool]:
        """Whether it mentions the tag in any way, and whether it has the closer without the opener."""
        if closer not in self._found:
            text, opener = "\n".join(_given_texts(self._request)).lower(), _OPENER_OF[closer]
            opens, closes = opener in text or _with_attributes(opener) in text, closer in text
            self._found[closer] = opens or closes or bool(_IN_WORDS.search(text)), closes and not opens
        return self._found[closer]


def _given_texts(request: Any) -> list[str]:
    """Not those of the model's earlier turns, which come back with their reasoning."""
    values = [request]
    for value in values:
        if isinstance(value, list | tuple):
            values += value
        elif isinstance(value, dict) and value.get("role") not in ("assistant", "model"):
            values += value.values()
    return [each for each in values if isinstance(each, str)]


def _with_attributes(opener: str) -> str:
    return f"{opener[:-1]} "


def answer_in(text: str, model: str = "", asked: Asked | None = None) -> str:
    """A model's text without its leading reasoning. Text that has none is returned as it is."""
    if bare := _BARE_CHANNELS.match(text):
        return text[bare.end() :].strip()
    if _HARMONY.match(text):
        return _in_channels(text).strip()
    start = 0
    while (end := _section_end(text, start)) is not None:
        start = end
    if not start and ("</" in text or "[/" in text or "◁/" in text or "|>" in text):
        start = _prefilled_end(text, model, asked)
    return text[start:].strip() if start else text


def _section_end(text: str, start: int) -> int | None:
    """Where the section that opens at `start` ends. One that was cut short never closes."""
    if not (opener := _OPENER.match(text, start)):
        return None
    inside = opener.end()
    is_word = _GOES_ON.match(text, inside)
    if not (closer := _CLOSER_OF[opener[1].lower()].search(text, inside)):
        return None if is_word else len(text)
    is_word = is_word or _PLACEHOLDER.fullmatch(text, inside, closer.start())
    return None if is_word and closer.end() < len(text) and _GOES_ON.match(text, closer.end()) else closer.end()


def _prefilled_end(text: str, model: str, asked: Asked | None) -> int:
    """Where a section ends that the prompt's template opened, or 0. A closer belongs first to an opener in the text.

    A model writes a bare closer after a sentence only if its template opened the section, or if the request gave it the
    tag. Where either could be so, the text stays whole, since to cut an answer would make different answers equal.
    Where the request is unknown, the layout of templates decides.
    """
    if not (opens := _OPENS.search(model)) and _NEVER_OPENS.search(model):
        return 0
    opened: dict[str, bool] = {}  # Whether each opener that is not closed yet reads as a word of a sentence.
    for _, tag in zip(range(_MOST_MENTIONS), _TAG.finditer(text), strict=False):
        before, after = text[: tag.start()], text[tag.end() :]
        if _is_quoted(before, after):
            continue
        if tag[1]:
            opened[tag[1].lower()] = bool(_GOES_ON.match(after) and before.rstrip(" ")[-1:].isalnum())
            continue
        opener = _OPENER_OF[closer := tag[0].lower()]
        own = opened.pop(opener, False if _with_attributes(opener) in before.lower() else None)
        as_in_templates = before.endswith("\n") and after.startswith("\n\n")
        if (as_in_templates and own is not False) or (own is None and not _is_word(before, after)):
            # Prompts for the first kind of model often tell it to reason in its tags. They then have the opener.
            mentioned, alone = asked.mentions(closer) if asked else (not as_in_templates, False)
            if not (before.strip() and (alone if opens else mentioned)):
                return tag.end()
    return 0


def _is_quoted(before: str, after: str) -> bool:
    """Whether what lies between the two is in a block of code, in quotation marks or emphasised."""
    if any(before.count(fence) % 2 and after.count(fence) % 2 for fence in ("```", "~~~")):
        return True
    left, right = before.rpartition("\n")[2], after.partition("\n")[0]
    if any(left.replace("```", "").count(mark) % 2 and mark in right for mark in '`"'):
        return True
    return left[-1:] == right[:1] and left.endswith(("*", "_", "'", "|"))


def _is_word(before: str, after: str) -> bool:
    """Whether a closing tag between the two is part of a sentence. A template's follows the end of one."""
    left = before.rpartition("\n")[2]
    if (after and _GOES_ON.match(after)) or before.rstrip().endswith((":", "：")) or not (before or after):
        return True
    if left[-1:].isspace():
        return after[:1] == " " or not left.rstrip().endswith((".", "!", "?"))
    return bool(_UNSPACED.fullmatch(left[-1:] + after[:1]))


def _in_channels(text: str) -> str:
    """The final channel, or without one the commentary."""
    commentary, at = [], 0
    while channel := _CHANNEL.search(text, at):
        if channel[1] == "final":
            return _LAST_TOKEN.sub("", text[channel.end() :])
        end = _CHANNEL_END.search(text, channel.end())
        at = end.start() if end else len(text)
        if channel[1] == "commentary":
            commentary.append(text[channel.end() : at])
    return "\n".join(commentary)
