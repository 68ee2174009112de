"""A capture as it waits in the database for a worker: redacted, as JSON, and without a credential."""

from collections.abc import Iterable
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec

from shadowlane.actions.redacted import given_to_candidates
from shadowlane.formats.replies import Reply
from shadowlane.models.exchange import KEY_HEADERS, Exchange
from shadowlane.privacy.applying import Redact, identity_of
from shadowlane.record import Frozen, ModelCall, Record, fingerprint
from shadowlane.running.candidate import Candidate
from shadowlane.running.venue import Heard
from shadowlane.store.rows import Row, to_row

_FORMAT_HEADERS = ("anthropic-version", "anthropic-beta")


class Address(Frozen, frozen=True):
    """Where one of the primary's model calls went."""

    url: str
    headers: dict[str, str]  # That of the key is blank: its name says where the worker's own key goes.


class Parcel(Frozen, frozen=True):
    record: Record  # With no candidate's run yet.
    redacted: bool  # Redaction changed something that a candidate or the policy is given.
    addresses: list[Address]

    def heard(self) -> Heard:
        primary = self.record.primary
        exchanges = [self._exchange(*each) for each in zip(primary.model_calls, self.addresses, strict=False)]
        retrievals = [] if primary.contexts is None else [primary.contexts]
        return Heard(exchanges, primary.output, retrievals, self.record.facts)

    def _exchange(self, call: ModelCall, address: Address) -> Exchange:
        body = msgspec.json.encode(self.record.input if call.request is None else call.request)
        exchange = Exchange(call.api, address.url, address.headers.items(), body)
        exchange.reply = Reply(text=call.text or "", error=call.error)
        if not isinstance(exchange.request, str):  # Screened again, since redaction may have made anything of it.
            exchange.request = exchange.request._replace(removed=call.removed)
        return exchange


unpack = msgspec.json.Decoder(Parcel).decode


def as_record(raw: Record, stored: Record, exchanges: Iterable[Exchange]) -> Row:
    return to_row(stored)


def as_job(raw: Record, stored: Record, exchanges: Iterable[Exchange]) -> Row:
    changed = given_to_candidates(raw) != given_to_candidates(stored)
    parcel = Parcel(stored, changed, list(map(_address, exchanges)))
    return to_row(stored)._replace(outline=b"", body=msgspec.json.encode(parcel))


def queue_name(experiment: str, candidates: Iterable[Candidate], redact: Redact | None) -> str:
    """A worker takes only the jobs that were captured for its very candidates, and redacted as it redacts."""
    lineup = sorted((each.name, each.version or "", each.control) for each in candidates)
    return fingerprint([experiment, lineup, identity_of(redact) or redact is not None])


def _address(exchange: Exchange) -> Address:
    url = urlsplit(exchange.url)
    query = urlencode([pair for pair in parse_qsl(url.query) if pair[0] == "api-version"])
    headers = {name: value for name, value in exchange.headers.items() if name in _FORMAT_HEADERS}
    bare = url._replace(netloc=url.netloc.rpartition("@")[2], query=query, fragment="")
    return Address(bare.geturl(), headers | dict.fromkeys(KEY_HEADERS.intersection(exchange.headers), ""))
