"""Message logs, one file for each run, paired by id into records."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from shadowlane import checks
from shadowlane.actions.rules import Rules
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError
from shadowlane.importing.history import drop_copies
from shadowlane.importing.jsonl import LineError, at_line, in_file, json_lines, read_lines, read_objects
from shadowlane.importing.native import read_line
from shadowlane.importing.packing import plain_name, unpacked
from shadowlane.importing.staging import import_lines, temporary_database
from shadowlane.importing.transcript import Reader, read_transcript
from shadowlane.llm.wire import anthropic, chat
from shadowlane.llm.wire.endings import ENDING_KEYS, LIMIT_KEYS, ending_of, status_of, token_limit
from shadowlane.llm.wire.validity import FORMAT_KEYS, schema_of
from shadowlane.plain import map_texts, normalised
from shadowlane.privacy.applying import keys_of
from shadowlane.privacy.fields import Selection
from shadowlane.privacy.masking import masked_data
from shadowlane.record import NO_CONTENT, Record, Run, fingerprint
from shadowlane.store.bulk import Loaded, StoredConflictError
from shadowlane.store.rows import decode_record
from shadowlane.store.sql import SqlStore

READERS: dict[str, Reader] = {"openai": chat.read_message, "anthropic": anthropic.read_message}

_OF_THE_RECORD = ("id", "tags", "subject", "facts")
_KEYS = {*_OF_THE_RECORD, "messages", "scores", "error", "status", "system", *ENDING_KEYS, *LIMIT_KEYS}
_NAMED = 10
_TOOLS_NAMED = 100  # Each of them has to be classified.
_ON_CONFLICT = "\nA run is named after its file: if this is another candidate, give it a --name."
_ON_OTHER_INPUT = (
    "\nIf an earlier release imported this file, it stored each conversation of several turns as one question with "
    "the last answer. Figures from those records are unreliable, so import the file under a new --experiment."
)


class Log(NamedTuple):
    """A file, and the run that each of its lines is."""

    path: Path
    name: str
    trial: int = 0
    control: bool = False


def named_logs(
    primary: Path, candidates: Sequence[Path], control: Path | None, *, primary_name: str | None, name: str | None
) -> list[Log]:
    """The logs, the primary's first. A name depends only on its first file, so that later imports can add to it."""
    taken: list[str] = []

    def choose(given: str | None, path: Path, role: str) -> str:
        stem = plain_name(path).stem.strip()
        chosen = given.strip() if given is not None else f"{stem}-{role}" if stem in taken else stem
        checks.label(f"The {role}'s name", chosen)
        if chosen in taken:
            raise ValueError(f"Two runs would be named {chosen!r}. Give the candidate another --name.")
        taken.append(chosen)
        return chosen

    logs = [Log(primary, choose(primary_name, primary, "primary"))]
    if candidates:
        name = choose(name, candidates[0], "candidate")
        logs += [Log(path, name, trial) for trial, path in enumerate(candidates)]
    if control:
        logs.append(Log(control, choose(None, control, "control"), control=True))
    return logs


@dataclass
class _Finding:
    """How often an import met one thing that the user should know of, and the first examples."""

    limit: int
    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, text: str) -> None:
        self.count += 1
        if len(self.first) < self.limit:
            self.first.append(text)

    def __str__(self) -> str:
        more = f" and {self.count - self.limit:,} more" if self.count > self.limit else ""
        return f"({self.count:,}): {', '.join(repr(text[:100]) for text in self.first)}{more}."


class Import(ABC):
    """One import of a file for each run. They may be in any order, so they are paired in a temporary database."""

    def __init__(self, logs: Sequence[Log], experiment: str, config: Config) -> None:
        self._config, tools = config, config.tools
        self._logs, self._experiment = logs, experiment
        self._rules, self._listed = Rules(tools), {*tools.read, *tools.write}
        self._paired: Counter[int] = Counter()
        self._findings: dict[str, _Finding] = {}
        self._unlisted: set[str] = set()
        self._keys = keys_of(config.redactor())
        options = config.redact.options if config.redact else {}
        self._selection = Selection.of(options.get("drop", ()), options.get("keep"))

    def into(self, sql: SqlStore) -> Loaded:
        try:
            with temporary_database() as self._stage:
                self._stage.execute("CREATE TABLE runs (log, id, line, body, UNIQUE (id, log))")
                for position, log in enumerate(self._logs):
                    with in_file(log.path), log.path.open("rb") as file, unpacked(file) as stream:
                        self._load(position, log, json_lines(read_lines(stream)))
                return import_lines(sql, self._records(), config=self._config)
        except LineError as error:
            advice = ""
            if isinstance(conflict := error.__context__, StoredConflictError):
                is_longer = conflict.difference == "input" and "history" in conflict.row.decoded().record.input
                advice = _ON_OTHER_INPUT if is_longer else _ON_CONFLICT
            raise ShadowlaneError(f"{self._logs[0].path}, {error}{advice}") from None

    def messages(self) -> Iterator[str]:
        """What to tell the user, safe to print in a terminal."""
        yield f"Primary {self._logs[0].name!r}: {self._logs[0].path}."
        for position, log in enumerate(self._logs[1:], start=1):
            role = f"Control {log.name!r}" if log.control else f"Candidate {log.name!r}, trial {log.trial}"
            yield f"{role}: {log.path}, {self._paired[position]:,} paired."
        yield from (f"{what} {finding}" for what, finding in sorted(self._findings.items()))

    def _note(self, what: str, text: str, limit: int = _NAMED) -> None:
        self._findings.setdefault(what, _Finding(limit)).add(text)

    @abstractmethod
    def _load(self, position: int, log: Log, lines: Iterator[tuple[int, str]]) -> None:
        """Add the file to the table `runs`: each run as the primary of a record, under the id by which it pairs."""

    def _records(self) -> Iterator[tuple[int, Record]]:
        primary, execute = self._logs[0].path, self._stage.execute
        for number, body in execute("SELECT line, body FROM runs WHERE log = 0 ORDER BY rowid"):
            yield number, self._paired_up(decode_record(body))
        alone = "SELECT log, id FROM runs AS a WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = a.id AND log = 0)"
        for position, record_id in execute(f"{alone} ORDER BY rowid"):
            self._note(f"Unpaired ids of {self._logs[position].path} that {primary} lacks, not imported", record_id)
        for position, log in enumerate(self._logs[1:], start=1):
            if not self._paired[position]:
                first = "SELECT id FROM runs WHERE log = ? ORDER BY rowid LIMIT 1"
                primary_id, other_id = (execute(first, (each,)).fetchone()[0][:100] for each in (0, position))
                raise ShadowlaneError(
                    f"{primary} and {log.path} have no id in common: they start with {primary_id!r} and {other_id!r}. "
                    "Give both runs of a request the same id."
                )

    def _paired_up(self, record: Record) -> Record:
        others = dict(self._stage.execute("SELECT log, body FROM runs WHERE id = ? AND log > 0", (record.id,)))
        candidates = []
        for position, log in enumerate(self._logs[1:], start=1):
            if position not in others:
                self._note(f"Unpaired ids that {log.path} lacks, stored without its run", record.id)
                continue
            other = decode_record(others[position])
            self._paired[position] += 1
            if _asked(other) != _asked(record):
                if "history" in record.input | other.input:
                    self._note(
                        f"Paired by calls and scores alone, since the conversations go differently in {log.path}",
                        record.id,
                    )
                    other = other.replace(primary=other.primary.replace(other_conversation=True))
                else:
                    self._note(f"Paired, though the first user message differs in {log.path}", record.id)
            candidates.append(self._ruled(other.primary, record))
        if self._keys:
            drop_copies(record.input.get("history", []), self._selection, self._keys)
        return record.replace(primary=self._ruled(record.primary, record), candidates=candidates)

    def _ruled(self, run: Run, record: Record) -> Run:
        for action in sorted({step.action for step in run.steps} - self._listed - self._unlisted):
            self._unlisted.add(action)
            self._note("Tools that the config file does not list, which count as writes", action, _TOOLS_NAMED)
        return run.replace(steps=[self._rules.apply(step, record.facts) for step in run.steps])


class LogImport(Import):
    """An import of message logs, which pair by their ids."""

    def __init__(self, logs: Sequence[Log], read: Reader, experiment: str, config: Config) -> None:
        super().__init__(logs, experiment, config)
        self._read = read
        self._ignored: set[str] = set()

    def _load(self, position: int, log: Log, lines: Iterator[tuple[int, str]]) -> None:
        number = 0
        self._stage.execute("CREATE TABLE IF NOT EXISTS repeats (digest PRIMARY KEY, count)")
        for number, data in read_objects(lines):
            with at_line(number):
                if data.get("id") is None and len(self._logs) == 1:
                    data["id"] = self._id_for(data)
                self._keep(position, number, self._record(data, log))
        if not number:
            raise ShadowlaneError(f"{log.path} holds no conversation.")

    def _id_for(self, data: dict[str, Any]) -> str:
        """The same in every import of the line. A line that the file repeats is another request, and is numbered."""
        content = {key: value for key, value in data.items() if key != "scores" and value is not None}
        digest = fingerprint(masked_data(normalised(content), self._keys))
        if self._keys:  # An id is not redacted, and a plain hash would confirm a guess.
            digest = fingerprint(self._keys.fingerprint(digest))
        counting = "INSERT INTO repeats VALUES (?, 1) ON CONFLICT (digest) DO UPDATE SET count = count + 1"
        self._stage.execute(counting, (digest,))
        [count] = self._stage.execute("SELECT count FROM repeats WHERE digest = ?", (digest,)).fetchone()
        return digest if count == 1 else f"{digest}-{count}"

    def _record(self, data: dict[str, Any], log: Log) -> Record:
        """The line as a record with one run. It goes through the native reader, so that both take the same values."""
        if not isinstance(data.get("messages"), list):
            keys = [key for key in data if key != "id"][:_NAMED]
            raise ValueError(f'it needs a list of "messages", and has the keys {keys}')
        if data.get("id") is None:
            raise ValueError(
                'it needs an "id", by which the files are paired. Give every run of a request the same one'
            )
        formats = {key for key in FORMAT_KEYS if key in data and schema_of({key: data[key]})}
        for key in sorted(data.keys() - _KEYS - formats - self._ignored):
            self._ignored.add(key)
            self._note("Keys that were not imported", key)
        # A line's `status` can also be a ticket's or HTTP's, so only the two bad ones of Responses are endings.
        ending = ending_of(data) or (status_of(data) if data.get("status") in ("incomplete", "failed") else None)
        schema = schema_of({key: data[key] for key in formats})
        said = read_transcript(data["messages"], self._read, ending, token_limit(data), schema, str(data.get("model")))
        error = data.get("error") or msgspec.to_builtins(said.failure)
        if isinstance(error, str):
            error = {"type": "Error", "message": error}
        run = {"name": log.name, "output": said.output, "error": error, "scores": data.get("scores")}
        least = {"experiment": self._experiment, "input": said.input, "primary": run, "candidates": []}
        try:
            record = read_line({key: data[key] for key in _OF_THE_RECORD if key in data} | least)
        except msgspec.ValidationError as refusal:
            raise ValueError(str(refusal).replace("$.primary.", "$.")) from None
        assert isinstance(record, Record)
        if said.has_media:
            record = record.replace(tags=record.tags | dict([NO_CONTENT]))
            what = f"Lines of {log.path} in which the user sent an image, a sound or a file"
            self._note(f"{what}. That is not stored, so rerun skips them", record.id)
        return record.replace(primary=record.primary.replace(trial=log.trial, control=log.control, steps=said.steps))

    def _keep(self, position: int, number: int, record: Record) -> None:
        if not record.id.strip():
            raise ValueError("id must not be blank")
        body, execute = msgspec.json.encode(record), self._stage.execute
        if not execute("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?)", (position, record.id, number, body)).rowcount:
            query = "SELECT line, body FROM runs WHERE id = ? AND log = ?"
            first, earlier = execute(query, (record.id, position)).fetchone()
            if earlier != body:
                raise ValueError(
                    f"line {first} has the id {record.id!r} too, with other content. "
                    "Give each conversation its own id, and each trial its own file"
                )


def _asked(record: Record) -> Any:
    """The input, without the white space and Unicode normal form in which two loggers may differ."""
    return map_texts(normalised(record.input), lambda text: " ".join(text.split()))
