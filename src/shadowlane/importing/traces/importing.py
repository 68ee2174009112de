"""Files of traces, one for each run, paired into records."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import msgspec

from shadowlane.errors import ShadowlaneError
from shadowlane.importing.history import Said
from shadowlane.importing.jsonl import MAX_LINE_BYTES, TooLongError, at_line, read_objects
from shadowlane.importing.logs import Import, Log
from shadowlane.importing.traces.activity import Activity
from shadowlane.importing.traces.conventions import activity, is_truncated
from shadowlane.importing.traces.history import example_turns, input_of
from shadowlane.importing.traces.otlp import Span, spans_of
from shadowlane.importing.traces.runs import Traced, read_trace
from shadowlane.plain import normalised
from shadowlane.record import NO_CONTENT, Record, fingerprint

MAX_SPANS = 10_000  # In one trace.

_ONE_SPAN_A_LINE = (
    "[.] | flatten[].resourceSpans[].scopeSpans[] | .spans = (.spans[] | [.]) | {resourceSpans: [{scopeSpans: [.]}]}"
)
_EPOCH = datetime.fromtimestamp(0, UTC)
_decode = msgspec.json.Decoder(Activity).decode

# The closest match first: what two traces must share, and which of the primary's and of the candidate's take part.
_PAIRINGS = (
    ("trace", "1", "1"),
    ("asked || subject", "subject IS NOT NULL", "subject IS NOT NULL"),
    ("asked", "1", "subject IS NULL"),
    ("asked", "subject IS NULL", "1"),
)


class TraceImport(Import):
    """An import of OpenTelemetry traces, which pair by their trace id or else by their question."""

    _examples: list[Said]  # Those of the primary's file.

    def _load(self, position: int, log: Log, lines: Iterator[tuple[int, str]]) -> None:
        execute = self._stage.execute
        execute("CREATE TABLE IF NOT EXISTS traces (log, trace, line, start, asked, subject, body, spans, pair)")
        execute("CREATE TABLE spans (trace, id, line, body, UNIQUE (trace, id))")
        try:
            for number, document in read_objects(lines):
                with at_line(number):
                    for span in spans_of(document):
                        self._keep_span(number, span)
        except TooLongError as error:
            raise TooLongError(error.number, _ONE_SPAN_A_LINE) from None
        # This first reading ends with the first trace that has no earlier turns.
        whole = (traced for *_, traced in self._traces(log) if traced and traced.has_content)
        known = self._examples if position else []
        examples = example_turns((each.asked if each.from_prompt else [] for each in whole), known)
        whole.close()  # Its query would lock the table.
        self._examples = known if position else examples
        for trace, number, spans, traced in self._traces(log):
            if traced:
                digest = fingerprint(sorted(msgspec.json.encode(span).decode() for span in spans))
                self._keep_trace(position, number, trace, traced, digest, examples)
            else:
                self._note(f"Traces of {log.path} with no GenAI or OpenInference span, not imported", trace)
        execute("DROP TABLE spans")
        if not execute("SELECT 1 FROM traces WHERE log = ?", (position,)).fetchone():
            raise ShadowlaneError(
                f"{log.path} holds no span of an agent, a model, a tool or a retrieval, "
                "by its gen_ai.operation.name or its openinference.span.kind."
            )
        if position:
            self._pair(position)
        runs = "SELECT log, coalesce(pair, trace), line, body FROM traces WHERE log = ? AND (pair NOTNULL OR log = 0)"
        execute(f"INSERT INTO runs {runs} ORDER BY start, trace", (position,))

    def _traces(self, log: Log) -> Iterator[tuple[str, int, list[Activity], Traced | None]]:
        execute = self._stage.execute
        sizes = "SELECT trace, min(line), count(*), sum(length(body)) FROM spans GROUP BY trace"
        for trace, number, count, size in execute(sizes):
            with at_line(number, f"trace {trace}: "):
                if count > MAX_SPANS or size > MAX_LINE_BYTES:
                    raise ValueError(
                        f"it is over the limit of {MAX_SPANS:,} spans or {MAX_LINE_BYTES // 2**20} MiB of content. "
                        "Start a trace for each request"
                    )
                spans = [_decode(body) for [body] in execute("SELECT body FROM spans WHERE trace = ?", (trace,))]
                traced = read_trace(spans, log.name)
            yield trace, number, spans, traced

    def _keep_span(self, number: int, span: Span) -> None:
        try:
            body = msgspec.json.encode(activity(span))
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"span {span.id} of trace {span.trace}: {error}") from None
        execute, key = self._stage.execute, (span.trace, span.id)
        if span.dropped:
            self._note("Spans that lost attributes. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", span.id, limit=3)
        if is_truncated(span):
            self._note("Spans marked as truncated. Raise the library's limit, such as max_content_bytes", span.id, 3)
        # An exporter that retries sends a span twice.
        if not execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?)", (*key, number, body)).rowcount:
            first, earlier = execute("SELECT line, body FROM spans WHERE trace = ? AND id = ?", key).fetchone()
            if earlier != body:
                raise ValueError(f"line {first} has the span {span.id} of trace {span.trace} too, with other content")

    def _keep_trace(
        self, position: int, number: int, trace: str, traced: Traced, spans: str, examples: list[Said]
    ) -> None:
        log = self._logs[position]
        if has_examples := bool(examples) and traced.asked[:-1][: len(examples)] == examples:
            traced = traced._replace(asked=traced.asked[len(examples) :])
        findings = {
            "that lack message content, or in which the user sent more than text, which are neither paired nor rerun. "
            "Turn on content capture in the instrumentation, and export whole traces": not (
                traced.has_content or traced.unclear
            ),
            "that do not show which model call wrote the answer, which are neither paired nor rerun. Give the "
            "request's span an output.value, and the openinference.span.kind CHAIN": traced.unclear,
            "that begin with the same example turns, which are not stored": has_examples,
            "whose history is known only from a prompt, and may hold example turns": (
                traced.from_prompt and len(traced.asked) > 1
            ),
            "that lack document text in a retrieval or a prompt, so faithfulness cannot be scored": traced.run.contexts
            is None,
            "with no span of a model, so calls of tools may be missing": not traced.has_model,
            "that lack their root span, and perhaps others": not traced.has_root,
        }
        for what, found in findings.items():
            if found:
                self._note(f"Traces of {log.path} {what}", trace, limit=3)
        record = Record(
            experiment=self._experiment,
            id=trace,
            time=_EPOCH + timedelta(microseconds=traced.start // 1000) if traced.start else None,
            subject=traced.subject,
            tags={} if traced.has_content else dict([NO_CONTENT]),
            input=input_of(traced.asked),
            primary=traced.run.replace(trial=log.trial, control=log.control),
            candidates=[],
        )
        words = [normalised(each.text).split() for each in traced.asked if each.role == "user"]
        asked = fingerprint(words) if traced.has_content else None
        row = position, trace, number, traced.start, asked, traced.subject, msgspec.json.encode(record), spans
        self._stage.execute("INSERT INTO traces VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", row)

    def _pair(self, position: int) -> None:
        """Pair a file's traces with the primary's, one to one. Those that are alike pair in the order of time."""
        execute, path = self._stage.execute, self._logs[position].path
        both = "SELECT trace FROM traces WHERE log IN (0, ?) GROUP BY trace, spans HAVING count(*) > 1"
        if same := execute(both, (position,)).fetchone():
            raise ShadowlaneError(
                f"{self._logs[0].path} and {path} have the very same spans for trace {same[0]}, which would be "
                "compared with itself. Export each side's traces to a file of its own."
            )
        for key, primary, candidate in _PAIRINGS:
            ranked = (
                f"SELECT rowid AS place, trace, {key} AS key, "
                f"row_number() OVER (PARTITION BY {key} ORDER BY start, trace) AS rank FROM traces WHERE asked NOTNULL"
            )
            taken = "SELECT pair FROM traces WHERE log = :log AND pair NOTNULL"
            log = {"log": position}
            execute(f"CREATE TABLE free AS {ranked} AND log = 0 AND {primary} AND trace NOT IN ({taken})", log)
            execute("CREATE INDEX free_by_key ON free (key, rank)")
            execute(
                f"CREATE TABLE matches AS SELECT other.place, free.trace, rank FROM "
                f"({ranked} AND log = :log AND {candidate} AND pair ISNULL) AS other JOIN free USING (key, rank)",
                log,
            )
            for place, trace, rank in execute("SELECT place, trace, rank FROM matches"):
                execute("UPDATE traces SET pair = ? WHERE rowid = ?", (trace, place))
                if rank > 1:
                    self._note(f"Repeats of a question, paired with those of {path} in the order of time", trace)
            execute("DROP TABLE free")
            execute("DROP TABLE matches")
        for [trace] in execute("SELECT trace FROM traces WHERE log = ? AND pair ISNULL ORDER BY start", (position,)):
            self._note(f"Unpaired traces of {path}, not imported", trace)
        if not execute("SELECT 1 FROM traces WHERE log = ? AND pair NOTNULL", (position,)).fetchone():
            raise ShadowlaneError(
                f"{self._logs[0].path} and {path} have no trace id and no question in common, among the traces with "
                "message content. Run the candidate on the same questions, or import the primary alone and use rerun."
            )
