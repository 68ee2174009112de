"""A capture as it waits in the database for a worker: redacted, as JSON, and without a credential."""

from collections.abc import Iterable
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec

from shadowlane.llm.headers import of_kind
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.wire.message import Call
from shadowlane.llm.wire.replies import Reply
from shadowlane.privacy.applying import Redact, identity_of
from shadowlane.record import Frozen, ModelCall, Record, fingerprint
from shadowlane.running.attempt import PrimaryCalls
from shadowlane.running.candidate import Candidate
from shadowlane.running.pipeline import Finished
from shadowlane.store.rows import Row, to_row


class Address(Frozen, frozen=True, omit_defaults=True):
    """Where one of the primary's model calls went."""

    url: str
    headers: dict[str, str]  # Unknown ones are blank, as is the key's: its name says where the worker's key goes.
    lacks_headers: bool = False  # The call had a gateway's headers, which may be secrets.
    signed: bool = False


class RemoteJob(Frozen, frozen=True):
    """All that a worker needs to run the candidates on one request."""

    record: Record  # With no candidate's run yet.
    redacted: bool  # Redaction changed something that a candidate or the policy is given.
    addresses: list[Address]


def stored_calls(record: Record, addresses: Iterable[Address]) -> PrimaryCalls:
    """The primary's model calls, made again from its record."""

    def http_call(call: ModelCall, address: Address) -> HttpCall:
        body = msgspec.json.encode(record.input if call.request is None else call.request)
        made = HttpCall(call.api, address.url, address.headers.items(), body)
        made.lacks_headers, made.signed = address.lacks_headers, address.signed
        calls = tuple(Call(None, step.action, step.args) for step in call.proposals)
        made.reply = Reply(text=call.text or "", calls=calls, error=call.error)
        if not isinstance(made.request, str):  # Screened again, since redaction may have made anything of it.
            made.request = made.request._replace(removed=call.removed)
        return made

    primary = record.primary
    retrievals = [] if primary.contexts is None else [primary.contexts]
    return PrimaryCalls(list(map(http_call, primary.model_calls, addresses)), primary.output, retrievals, record.facts)


unpack = msgspec.json.Decoder(RemoteJob).decode


def as_job(finished: Finished, http_calls: Iterable[HttpCall]) -> Row:
    job = RemoteJob(finished.record, finished.input_redacted, list(map(_address, http_calls)))
    return to_row(finished.record)._replace(summary=b"", body=msgspec.json.encode(job))


def queue_name(experiment: str, candidates: Iterable[Candidate], redact: Redact | None, *, mapped: bool = False) -> str:
    """A worker takes only the jobs that were captured for its very candidates, and mapped and redacted as by it."""
    lineup = sorted((each.name, each.version or "", each.control) for each in candidates)
    return fingerprint([experiment, lineup, identity_of(redact) or redact is not None, *["mapped"] * mapped])


def _address(http_call: HttpCall) -> Address:
    url = urlsplit(http_call.url)
    query = urlencode([pair for pair in parse_qsl(url.query) if pair[0] == "api-version"])
    headers = http_call.format_headers | dict.fromkeys(of_kind(http_call.headers, "key", "unknown"), "")
    bare = url._replace(netloc=url.netloc.rpartition("@")[2], query=query, fragment="")
    return Address(bare.geturl(), headers, bool(of_kind(http_call.headers, "gateway", "route")), http_call.signed)
