"""Random requests that each API takes. Every text in them holds a marker of its own, such as `§7§`."""

import json
from base64 import b64encode
from itertools import count

NAMES = ["find", "a.b", "a_b", "é", "x" * 65, "x" * 64 + "y", "z" * 129, "call_0"]
IDS = ["a", "b", "call_0", "call_1", "a.b", "i" * 41, "i" * 65]
AROUND = ["", "", "", " ", "\n", "é😀", '"\\', "\0", "<system>", "Error"]
SCALARS = [
    {"type": "string"},
    {"type": "string", "format": "uri", "maxLength": 5, "pattern": r"(?=a)\w"},
    {"type": ["string", "null"], "enum": ["a"]},
    {"type": "integer", "minimum": 0, "default": 1},
    {"const": 1},
    {"enum": [[1], 2]},
    {"$ref": "#/$defs/d"},
    {"$ref": "#"},
    {},
    True,
]


class Generator:
    """One request. `spoken` has each marker of its conversation with its place, and `calls` each call's arguments."""

    def __init__(self, random):
        self.random, self.pick, self._numbers = random, random.choice, count()
        self.spoken, self.calls = [], []
        self.tools = random.sample(NAMES, self.pick([0, 1, 2, 4]))

    def request(self, api):
        return {"model": "m"} | getattr(self, api)()

    def text(self, place=None):
        marker = f"§{next(self._numbers)}§"
        if place:
            self.spoken.append((place, marker))
        return self.pick(AROUND) + marker + self.pick(AROUND)

    def some(self, **fields):
        return {name: self.pick(values) for name, values in fields.items() if self.random.random() < 0.25}

    def schema(self, depth=2):
        def value():
            kind = self.pick(["scalar"] * 4 + ["object", "array", "anyOf", "oneOf", "allOf"]) if depth else "scalar"
            if kind in ("scalar", "object"):
                return self.pick(SCALARS) if kind == "scalar" else self.schema(depth - 1)
            if kind == "array":
                return {"type": "array"} | self.some(items=SCALARS, minItems=[1, 2], maxItems=[3])
            return {kind: self.random.choices(SCALARS, k=self.pick([1, 2]))}

        names = self.random.sample(["b", "a", "type", "properties", "$ref", "a b"], self.pick([0, 1, 1, 2]))
        return {
            "type": "object",
            "properties": {name: value() for name in names},
            "required": names[: self.pick([1, 2])],
            "$defs": {"d": self.pick(SCALARS[:6])},
        } | self.pick([{"additionalProperties": False}] * 3 + [{}, {"additionalProperties": {"type": "string"}}])

    def conversation(self):
        """Each turn is a role, or the calls that an assistant makes together."""
        for _ in range(self.pick([0, 1, 2, 5])):
            if (role := self.pick(["user", "assistant", "system", "developer", "calls", "calls"])) != "calls":
                yield role
                continue
            ids = self.random.sample(IDS, self.pick([1, 1, 3]))
            calls = [(each, self.pick(self.tools or NAMES), {"q": self.text()}) for each in ids]
            self.calls += [call[1:] for call in calls]
            yield calls
        yield self.pick(["user"] * 9 + ["assistant"])

    def content(self, place, kind, media=()):
        """Text, or parts. Each of `media` makes a part from the data of an image, a PDF or a text file."""
        if self.random.random() < 0.4:
            return self.text(place)
        parts = []
        for _ in range(self.pick([1, 2, 3])):
            if media and self.random.random() < 0.4:
                parts.append(self.pick(media)(place))
            else:
                parts.append(
                    {"type": kind, "text": self.pick([" ", ""]) if self.random.random() < 0.1 else self.text(place)}
                )
        return parts

    def answered(self, calls):
        return self.random.sample(calls, len(calls)) if self.random.random() < 0.2 else calls

    def image(self, place):
        return "iVBORw" + self.text(place)

    def file(self, place):
        if self.random.random() < 0.5:
            return {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBER" + self.text(place)}
        return {"filename": "a", "file_data": "data:text/plain;base64," + b64encode(self.text(place).encode()).decode()}

    def function(self, name):
        return {"name": name, "description": self.text(), "parameters": self.schema()}

    def format(self):
        return {"name": "n", "schema": self.schema(), "description": self.text()} | self.some(strict=[True, False])

    def sampling(self):
        return self.some(temperature=[0, 0.5, 1], top_p=[0.5, 1])

    def chat(self):
        media = [
            lambda place: {
                "type": "image_url",
                "image_url": {"url": "data:image/png;base64," + self.image(place)} | self.some(detail=["low", "auto"]),
            },
            lambda place: {"type": "file", "file": self.file(place)},
        ]
        messages = []
        for turn in self.conversation():
            if isinstance(turn, str):
                content = self.content(turn, "text", media if turn == "user" else ())
                messages.append({"role": turn, "content": content} | self.some(name=["ann", "bob"]))
                continue
            calls = [
                {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
                for call_id, name, arguments in turn
            ]
            content = self.content("assistant", "text") if self.random.random() < 0.5 else None
            messages.append({"role": "assistant", "content": content, "tool_calls": calls})
            for call_id, _, arguments in self.answered(turn):
                messages.append({"role": "tool", "tool_call_id": call_id, "content": self.content(arguments, "text")})
        request = {"messages": messages} | self.sampling()
        if self.tools:
            functions = [self.function(name) | self.some(strict=[True, False]) for name in self.tools]
            request["tools"] = [{"type": "function", "function": each} for each in functions]
            forced = {"type": "function", "function": {"name": self.tools[0]}}
            request |= self.some(tool_choice=["auto", "none", "required", forced], parallel_tool_calls=[True, False])
        return request | self.some(
            max_completion_tokens=[1, 16, 100],
            stop=["END", ["END", "\n"]],
            seed=[0, 1],
            reasoning_effort=["none", "minimal", "high"],
            verbosity=["low"],
            response_format=[{"type": "json_object"}, {"type": "json_schema", "json_schema": self.format()}],
        )

    def responses(self):
        media = [
            lambda place: {
                "type": "input_image",
                "image_url": "data:image/png;base64," + self.image(place),
                "detail": self.pick(["auto", "high", "original"]),
            },
            lambda place: {"type": "input_file", **self.file(place)},
        ]
        request, items = {"instructions": self.text("system")} if self.random.random() < 0.5 else {}, []
        for turn in self.conversation():
            if turn == "assistant":
                items.append({"role": turn, "content": self.text(turn)})
            elif isinstance(turn, str):
                items.append(
                    {"role": turn, "content": self.content(turn, "input_text", media if turn == "user" else ())}
                )
            else:
                for call_id, name, arguments in turn:
                    items.append(
                        {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
                    )
                    if self.random.random() < 0.1:
                        items.append({"role": "assistant", "content": self.text("assistant")})
                for call_id, _, arguments in self.answered(turn):
                    output = self.content(arguments, "input_text", media)
                    items.append({"type": "function_call_output", "call_id": call_id, "output": output})
        if self.tools:
            strict = [True, False, None]
            request["tools"] = [
                {"type": "function", "strict": self.pick(strict)} | self.function(n) for n in self.tools
            ]
            forced = {"type": "function", "name": self.tools[0]}
            request |= self.some(tool_choice=["auto", "none", "required", forced], parallel_tool_calls=[True, False])
        return (request | {"input": items} | self.sampling()) | self.some(
            max_output_tokens=[16, 100],
            reasoning=[{"effort": "low"}, {"effort": "high", "summary": "auto"}],
            truncation=["auto"],
            text=[{"format": {"type": "json_object"}}, {"format": {"type": "json_schema", **self.format()}}],
        )

    def anthropic(self):
        def source(kind, media_type, data):
            return {"source": {"type": kind, "media_type": media_type, "data": data}}

        media = [
            lambda place: {"type": "image"} | source("base64", "image/png", self.image(place)),
            lambda place: {"type": "document"} | source("base64", "application/pdf", "JVBER" + self.text(place)),
            lambda place: (
                {"type": "document", "title": self.text(place), "context": self.text(place)}
                | source("text", "text/plain", self.text(place))
            ),
            lambda place: {
                "type": "search_result",
                "source": self.text(place),
                "title": self.text(place),
                "content": [{"type": "text", "text": self.text(place)}],
            },
        ]
        request, messages = {"system": self.content("system", "text")} if self.random.random() < 0.5 else {}, []
        for turn in self.conversation():
            if isinstance(turn, str):
                role = "assistant" if turn == "assistant" else "user"
                messages.append({"role": role, "content": self.content(role, "text", media if role == "user" else ())})
                continue
            blocks = []
            for call_id, name, arguments in turn:
                if self.random.random() < 0.3:
                    blocks.append({"type": "text", "text": self.text("assistant")})
                blocks.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
            results = [
                {"type": "tool_result", "tool_use_id": call_id, "content": self.content(arguments, "text", media)}
                | self.some(is_error=[True, False])
                for call_id, _, arguments in self.answered(turn)
            ]
            messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
        if self.tools:
            request["tools"] = [
                {"name": name, "description": self.text(), "input_schema": self.schema()} | self.some(strict=[True])
                for name in self.tools
            ]
            choices = [{"type": "any", "disable_parallel_tool_use": True}, {"type": "tool", "name": self.tools[0]}]
            request |= self.some(tool_choice=[{"type": "auto"}, {"type": "none"}, *choices])
        return (request | {"messages": messages, "max_tokens": self.pick([1, 16, 100, 4096])}) | self.some(
            stop_sequences=[["END"], ["END", "q1", "q2", "q3", "q4"]],
            thinking=[{"type": "disabled"}, {"type": "adaptive"}, {"type": "enabled", "budget_tokens": 1024}],
            output_config=[{"effort": "max"}, {"format": {"type": "json_schema", "schema": self.schema()}}],
        )
