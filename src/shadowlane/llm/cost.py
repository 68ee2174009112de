"""From a run's model calls to its usage, its cost and what it is charged to a budget."""

import re
from collections.abc import Mapping

from shadowlane.config import Price
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.prices import cost_of
from shadowlane.llm.wire.endings import field
from shadowlane.llm.wire.requests import unscreened
from shadowlane.llm.wire.usage import MODES, modes_of
from shadowlane.recording.recorder import Billing, Ending, Recorder, Spent, checksum

_UNSEEN_OUTPUT_TOKENS = 4096
_MODE_KEY = re.compile(f'"({"|".join(MODES)})"'.encode())


def account(recorder: Recorder, http_call: HttpCall) -> None:
    """Add the call's usage and its ending to the run, once."""
    if not http_call.accounted:
        http_call.accounted = True
        recorder.calls.append(spent_on(http_call))


def spent_on(http_call: HttpCall) -> Spent:
    reply = http_call.reply
    # A request that cannot be mirrored is paid for all the same.
    asked = str(http_call.model or field(unscreened(http_call.plain_body), "model") or "")[:200]
    read, written, cached, caching = reply.tokens
    name, url = (reply.model or asked or "unknown")[:200], http_call.url.partition("?")[0]
    # A call without a reply may have been given up for a faster one, so any call that has a reply outranks it.
    ending = Ending(0.0 if http_call.status is None else http_call.started, http_call.failure, checksum(reply.text))
    return Spent(
        name, read, written, None, cached, caching, asked, url, _at_most(http_call), ending, _billing(http_call)
    )


def settle(recorder: Recorder, prices: Mapping[str, Price]) -> float | None:
    """Give each of the run's calls its cost. Returns the charge to a budget, or None if that cannot be known."""
    for http_call in list(recorder.attached(HttpCall)):
        account(recorder, http_call)
    charges = []
    for at, call in enumerate(list(recorder.calls)):
        if call.cost_usd is None and (cost := cost_of(call, prices)):
            recorder.calls[at] = call = call._replace(cost_usd=cost.usd)
        charges.append(charge_for(call, prices))
    return None if None in charges or recorder.missed_calls else sum(filter(None, charges), 0.0)


def charge_for(call: Spent, prices: Mapping[str, Price]) -> float | None:
    """The call's cost or, if its tokens are unknown, the most that it can have cost. None if it has no price."""
    if call.cost_usd is not None:
        return call.cost_usd
    if cost := cost_of(call, prices):
        return cost.usd
    if not call.at_most:
        return None
    if not any(call.at_most):
        return 0.0
    cost = cost_of(call._replace(input_tokens=call.at_most[0], output_tokens=call.at_most[1]), prices)
    return cost.usd if cost else None


def _billing(http_call: HttpCall) -> Billing:
    """The reply says which tier served it. Where it does not, the one that was asked for counts."""
    billing = http_call.reply.billing
    if not _MODE_KEY.search(http_call.body):
        return billing
    return billing._replace(modes=modes_of(dict(billing.modes), unscreened(http_call.body)))


def _at_most(http_call: HttpCall) -> tuple[int, int]:
    """Tokens to charge if the server reports none. No token is shorter than a byte, and a refusal is not billed."""
    if (http_call.status or 0) >= 400 or (
        http_call.broke and http_call.broke.type in ("ConnectError", "ConnectTimeout")
    ):
        return 0, 0
    reply = http_call.reply
    if reply.tokens.input is not None and reply.tokens.output is not None:
        return reply.tokens.input, reply.tokens.output
    said = len(reply.text.encode()) + sum(len(f"{call.name}{call.arguments}".encode()) for call in reply.calls)
    return len(http_call.body), max(_UNSEEN_OUTPUT_TOKENS if reply.error else said, http_call.written)
