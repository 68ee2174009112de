"""The sentence for each kind of cause. Its subject is the candidate."""

import json
import re

from shadowlane.diffing.changes import Change

# Each is for a change without a subject, and then for one with a subject.
_SENTENCES = {
    "fails": ("fails", "fails with {}"),
    "succeeds": ("succeeds where the primary fails", "succeeds where the primary fails with {}"),
    "stops": ("stops at a call that has no recorded result", ""),
    "blocked": ("attempts an effect outside its tools, which is blocked", ""),
    "effect": ("causes an effect outside its tools", ""),
    "reorders_writes": ("makes its writes in another order", ""),
    "adds_tool": ("", "calls {} where the primary does not"),
    "skips_tool": ("", "skips {}"),
    "calls_twice": ("", "calls {} twice"),
    "calls_more": ("", "calls {} more often"),
    "calls_less": ("", "calls {} less often"),
    "calls_earlier": ("", "calls {} earlier"),
    "changes_argument": ("", "changes an argument of {}"),
    "other_call": ("", "calls {} differently"),
    "invalid_call": ("", "makes an invalid call of {}"),
    "denied": ("", "makes a call of {} that the policy denies"),
    "redacted": ("", "differs on {}, perhaps because of redaction"),
    "retrieves_nothing": ("retrieves nothing", ""),
    "retrieves_something": ("retrieves passages where the primary has none", ""),
    "retrieves_reordered": ("retrieves the same passages in another order", ""),
    "retrieves_fewer": ("retrieves only some of the primary's passages", ""),
    "retrieves_more": ("retrieves more passages", ""),
    "retrieves_some_other": ("retrieves some other passages", ""),
    "retrieves_all_other": ("retrieves entirely other passages", ""),
    "abstains": ("abstains", ""),
    "answers": ("answers where the primary abstains", ""),
    "empty": ("gives an empty answer", "leaves {} empty"),
    "filled": ("answers where the primary's answer is empty", "fills {} where the primary leaves it empty"),
    "quarter": ("answers less than a third as long", "makes {} less than a third as long"),
    "half": ("answers half as long", "makes {} half as long"),
    "double": ("answers twice as long", "makes {} twice as long"),
    "fourfold": ("answers more than three times as long", "makes {} more than three times as long"),
    "word": ("gives another one-word answer", ""),
    "adds_field": ("", "adds the field {}"),
    "drops_field": ("", "drops the field {}"),
    "fewer_items": ("answers with fewer items", "has fewer items in {}"),
    "more_items": ("answers with more items", "has more items in {}"),
    "reorders_items": ("answers with the same items in another order", "has the items of {} in another order"),
    "not_json": ("answers in plain text where the primary gives JSON", ""),
    "changes_type": ("changes the type of the answer", "changes the type of {}"),
    "changes_value": ("changes the answer", "changes {}"),
    "hidden_field": ("changes a field whose name is left out", ""),
    "rewords": ("words the answer differently", ""),
    "other": ("differs in another way", ""),
    "rarer": ("does something else that is rare", ""),
}
_BARE = re.compile(r'"(?!(?:true|false|null)")([^\W\d][\w-]*)"')  # Without its quotes, it still reads as a text.


def sentence(change: Change, *, is_rest: bool = False) -> str:
    """`is_rest` says that other causes have this kind and subject, each with a detail."""
    kind, subject, detail, _ = change
    if kind == "word" and (detail or is_rest):
        kind = "changes_value"
    text = _SENTENCES[kind][1].format(f"`{subject}`") if subject else _SENTENCES[kind][0]
    text = text or _SENTENCES[kind][1].format("a tool without a name")
    if len(detail) == 1:
        return f"changes the argument `{detail[0]}` of `{subject}`"
    if detail:
        before, after = (json.loads(each) if _BARE.fullmatch(each) else each for each in detail)
        return f"{text} from {before} to {after}"
    return f"{text} in other ways" if is_rest else text
