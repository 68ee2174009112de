"""The text in a review's forms: its limits, and the page that gives it back when a form is refused."""

from shadowlane.errors import ShadowlaneError
from shadowlane.web.parameters import Fields
from shadowlane.web.rendering import render, url
from shadowlane.web.review_work import ClashError
from shadowlane.web.reviewers import MOST_NAME_CHARS

LIMITS = {"note": 20_000, "reference": 20_000, "reviewer": MOST_NAME_CHARS}  # In characters, by a field's name.
HEADINGS = {"note": "Note", "reference": "Reference answer", "reviewer": "Your name"}

_COMPARISON = ("experiment", "primary", "candidate")
_OF_THE_FORM = ("seal", "seen")


class TooLongError(ShadowlaneError):
    """Text is never cut to fit."""


def typed(fields: Fields) -> dict[str, str]:
    """The texts that a form has. A browser sends a line end as two characters, and it counts as one."""
    texts = {name: fields[name].replace("\r\n", "\n").strip() for name in LIMITS if name in fields}
    for name, text in texts.items():
        if len(text) > LIMITS[name]:
            counts = f"{len(text):,} characters, and can have up to {LIMITS[name]:,}"
            raise TooLongError(f"“{HEADINGS[name]}” has {counts}. Nothing was saved.")
    return texts


def refusal_page(error: Exception, path: str, query: Fields, form: Fields) -> bytes:
    """It reads nothing from the store, which may be the trouble."""
    clash = error if isinstance(error, ClashError) else None
    again: tuple[str, str] | None = ("Try again", url(path, dict(query))) if form and not clash else None
    if clash and clash.way_on:
        again = clash.way_on[0], url(path, dict(query), seen=clash.way_on[1])
    if "id" in query and "from_queue" not in query:
        back = "Back to the pair", url("/pair", dict(query), dict.fromkeys(_OF_THE_FORM))
    else:
        back = "Back to the queue", url("/review", {name: query.get(name) for name in _COMPARISON})
    return render(
        "refused",
        live=True,
        at=None,
        message=str(error) if isinstance(error, ShadowlaneError) else "The server failed. Its output says why.",
        theirs=clash.theirs if clash else {},
        again=again,
        back=back,
        choice=form.get("choice"),
        seal=query.get("seal", ""),
        texts=kept(form),
        limits=LIMITS,
    )


def kept(form: Fields) -> list[tuple[str, str, str]]:
    """The name, heading and text of each field that has something in it."""
    return [(name, heading, form[name]) for name, heading in HEADINGS.items() if form.get(name)]
