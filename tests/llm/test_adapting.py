"""A model's refusal of a setting changes that setting, in the requests that would be refused for it, and no more."""

import json

import httpx2
import pytest

from shadowlane.llm.adapting import Adaptations
from shadowlane.llm.client import new_call

URL = "http://127.0.0.1/v1/chat/completions"
ASKED = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
BUDGET = {"type": "enabled", "budget_tokens": 9000}
TOOLS = [{"type": "function", "function": {"name": "weather"}}]


def error(message, **more):
    return {"error": {"message": message, "type": "invalid_request_error", **more}}


def pydantic(*place, msg="Extra inputs are not permitted", given=1):
    return {"type": "extra_forbidden", "loc": ("body", *place), "msg": msg, "input": given}


def refusal(request, body, status=400, url=URL):
    call = new_call("chat", httpx2.URL(url), {}, request)
    call.answered(status, "application/json")
    call.receive(
        body if isinstance(body, bytes) else json.dumps(error(body) if isinstance(body, str) else body).encode()
    )
    return call


def taught(settings, body, fixed=()):
    adaptations, request = Adaptations(), ASKED | settings
    assert adaptations.learn(refusal(request, body), request, fixed)
    return adaptations


REMOVALS = [
    ("temperature", 0, "Unsupported value: 'temperature' does not support 0 with this model."),
    ("temperature", 0.2, error("Unsupported parameter: 'temperature' is not supported.", param="temperature")),
    ("temperature", 0.2, "`temperature` is deprecated for this model."),
    ("temperature", 0.2, "invalid temperature: only 1 is allowed for this model"),
    ("reasoning_effort", "low", "Unrecognized request argument supplied: reasoning_effort"),
    ("reasoning_effort", "low", {"code": "x", "error": "Model grok-4 does not support parameter reasoningEffort."}),
    ("reasoning_effort", "low", '"llama3.2" does not support thinking'),
    ("presence_penalty", 0, {"error": "Argument not supported on this model: presencePenalty"}),
    ("presence_penalty", 1, [error("Penalty is not enabled for models/gemini-2.5-flash")]),
    ("seed", 7, [error('Invalid JSON payload received. Unknown name "seed": Cannot find field.')]),
    ("seed", 7, {"object": "error", "message": {"detail": [pydantic("seed")]}}),
    ("top_k", 5, {"object": "error", "message": str([pydantic("top_k")])}),
    ("top_k", 5, {"message": "body.top_k: property 'body.top_k' is unsupported", "param": "validation_error"}),
    ("top_k", 5, {"message": "Malformed input request: #: extraneous key [top_k] is not permitted, please reformat."}),
    ("top_k", 5, "1 validation error for Request\ntop_k\n  Extra inputs are not permitted [type=extra_forbidden]"),
    ("top_k", 5, b"unknown field `top_k`, expected one of `model`, `frequency_penalty`, `min_p`"),
    ("top_p", 0.5, error("Provider returned error", metadata={"raw": json.dumps(error("'top_p' is not supported."))})),
    ("top_p", 0.5, "litellm.UnsupportedParamsError: openai does not support parameters: ['top_p'], for model=o3."),
    ("top_p", 0.5, f"litellm.BadRequestError: Error code: 400 - {error('Unknown parameter: top_p.')}"),
    ("logprobs", True, "deepseek-reasoner does not support the parameter `logprobs`"),
    ("parallel_tool_calls", True, "Unsupported parameter: 'parallel_tool_calls' is not supported with this model."),
    ("thinking", {"type": "adaptive"}, "adaptive thinking is not supported on this model"),
]


@pytest.mark.parametrize(("name", "value", "body"), REMOVALS)
def test_a_refused_setting_is_removed_and_no_other(name, value, body):
    others = {"min_p": 0.1, "max_tokens": 50, "store": False}
    adaptations = taught({name: value} | others, body)
    assert adaptations.applied(URL, ASKED | others | {name: value}) == (ASKED | others, [name])


@pytest.mark.parametrize(
    ("settings", "body", "after", "marks"),
    [
        (
            {"max_tokens": 9},
            "Unsupported parameter: 'max_tokens' is not supported here. Use 'max_completion_tokens' instead.",
            {"max_completion_tokens": 9},
            ["max_tokens->max_completion_tokens"],
        ),
        (
            {"max_completion_tokens": 9000, "store": False},
            {"detail": [pydantic("max_completion_tokens", given=9000), pydantic("store", given=False)]},
            {"max_tokens": 9000},
            ["max_completion_tokens->max_tokens"],
        ),
        ({"store": False}, [error('Unknown name "store": Cannot find field.')], {}, []),
        (
            {"thinking": BUDGET},
            '"thinking.type.enabled" is not supported for this model.',
            {"thinking": {"type": "adaptive"}},
            ["thinking->adaptive"],
        ),
        (
            {"thinking": BUDGET, "output_config": {"effort": "low"}},
            '"thinking.type.enabled" is not supported. Use "thinking.type.adaptive" and "output_config.effort".',
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}},
            ["thinking->adaptive"],
        ),
        (
            {"reasoning": {"effort": "minimal"}},
            error("'minimal' is not supported. Supported values are: 'none', 'low', 'high'.", param="reasoning.effort"),
            {"reasoning": {"effort": "low"}},
            ["reasoning.effort->low"],
        ),
        (
            {"reasoning": {"effort": "low"}},
            "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
            {},
            ["reasoning.effort"],
        ),
        (
            {"output_config": {"effort": "low", "format": {"type": "json_schema"}}},
            "This model does not support the effort parameter.",
            {"output_config": {"format": {"type": "json_schema"}}},
            ["output_config.effort"],
        ),
        (
            {"text": {"verbosity": "low", "format": {"type": "json_object"}}},
            error("Unsupported value: 'low' is not supported with the 'gpt-4.1' model.", param="text.verbosity"),
            {"text": {"format": {"type": "json_object"}}},
            ["text.verbosity"],
        ),
        (
            {"max_tokens": 20000, "thinking": BUDGET},
            "max_tokens: 20000 > 8192, which is the maximum allowed number of output tokens for claude-3-5-20241022",
            {"max_tokens": 8192, "thinking": BUDGET | {"budget_tokens": 6144}},
            ["max_tokens->8192", "thinking.budget_tokens->6144"],
        ),
    ],
)
def test_the_nearest_thing_that_the_server_takes_is_sent(settings, body, after, marks):
    assert taught(settings, body).applied(URL, ASKED | settings) == (ASKED | after, marks)
