"""A tool's parameters: their JSON Schema, and the check of a call against it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any, NamedTuple

import msgspec

from shadowlane import checks
from shadowlane.actions.arguments import require_finite, whole_numbers
from shadowlane.plain import as_json_data
from shadowlane.recording.rebuild import parameter_hints
from shadowlane.recording.snapshot import SnapshotError, fresh, snapshot

_REF = "#/$defs/{name}"


class Parameters(NamedTuple):
    schema: dict[str, Any]
    defaults: dict[str, Any]
    check: Callable[[dict[str, Any]], dict[str, Any]]  # The keyword arguments for the function, or a ValueError.


def from_hints(function: Callable[..., Any], hidden: str | None) -> Parameters:
    hints = parameter_hints(function, extras=True)
    fields: list[Any] = []
    defaults: dict[str, Any] = {}
    takes_any = False
    for name, parameter in checks.signature(function).parameters.items():
        if name == hidden:
            continue
        if parameter.kind is Parameter.VAR_KEYWORD:
            takes_any = True
            continue
        if name == "self":
            raise TypeError("it is an unbound method. Register the bound one: tools.write(service.refund)")
        if parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL):
            raise TypeError(f"a model passes arguments by name, and {name!r} can only be passed by position")
        if parameter.annotation is not parameter.empty and name not in hints:
            raise TypeError(f"the type hint of {name!r} cannot be resolved at run time")
        fields.append((name, hints.get(name, Any), _default(parameter.default)))
        with suppress(SnapshotError):
            defaults[name], _ = snapshot(parameter.default)
    struct = msgspec.defstruct("_Arguments", fields, kw_only=True, forbid_unknown_fields=True)

    def check(args: dict[str, Any]) -> dict[str, Any]:
        named = {name: args[name] for name in struct.__struct_fields__ if name in args} if takes_any else args
        try:
            valid = msgspec.convert(named, struct, dec_hook=_model)
        except msgspec.ValidationError:
            valid = msgspec.convert(whole_numbers(named), struct, dec_hook=_model)  # JSON Schema's 5.0 is an integer.
        return {name: getattr(valid, name) if name in struct.__struct_fields__ else args[name] for name in args}

    return Parameters(_schema(struct), defaults, check)


def from_schema(schema: Mapping[str, Any]) -> Parameters:
    import jsonschema_rs

    own: dict[str, Any] = fresh(dict(schema))
    if own.get("type") != "object":
        raise TypeError('its schema must have "type": "object"')
    validator = jsonschema_rs.validator_for(own, retriever=_no_fetching)
    described = {name: each for name, each in own.get("properties", {}).items() if isinstance(each, dict)}

    def check(args: dict[str, Any]) -> dict[str, Any]:
        require_finite(args)  # The validator takes any other number for null, which no bound applies to.
        try:
            error = next(validator.iter_errors(args), None)
        except UnicodeEncodeError:
            error = next(validator.iter_errors(as_json_data(args)), None)
        if error:
            raise ValueError(f"{error.message} - at `{'.'.join(map(str, ['$', *error.instance_path]))}`")
        return args

    return Parameters(own, {name: each["default"] for name, each in described.items() if "default" in each}, check)


def _no_fetching(uri: str) -> Any:
    raise ValueError(f"a schema must be self-contained, and this one refers to {uri}")


def _default(value: Any) -> Any:
    if value is Parameter.empty:
        return msgspec.NODEFAULT
    return value if isinstance(value, str | int | float | None) else msgspec.field(default_factory=lambda: value)


def _model(hint: Any, value: Any) -> Any:
    return hint.model_validate(value)


def _schema(struct: type) -> dict[str, Any]:
    nested: dict[str, Any] = {}

    def of_model(hint: Any) -> dict[str, Any]:
        if not hasattr(hint, "model_json_schema"):
            raise TypeError(f"{hint.__name__} has no JSON Schema. If the application supplies it, name it in context=")
        found: dict[str, Any] = hint.model_json_schema()
        nested.update(found.pop("$defs", {}))
        return found

    _, components = msgspec.json.schema_components([struct], schema_hook=of_model, ref_template=_REF)
    schema: dict[str, Any] = components.pop(struct.__name__)
    del schema["title"]
    return schema | ({"$defs": components | nested} if components or nested else {})
