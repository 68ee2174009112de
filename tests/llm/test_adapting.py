"""A model's refusal of a setting changes that setting, in the requests that would be refused for it, and no more."""

import copy
import json
import random
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from shadowlane.llm.adapting import MOST_MODELS, Adaptations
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
    ("prompt_cache_retention", "24h", "prompt_cache_retention is not supported on this model"),
    ("modalities", ["text"], "Unknown parameter: 'modalities'."),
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
        ({"store": False}, "store\n  Extra inputs are not permitted [type=extra_forbidden, input_value=False]", {}, []),
        ({"logprobs": True, "top_logprobs": 2}, "Logprobs is not enabled for this model", {}, ["logprobs"]),
        (
            {"output_config": {"effort": "low"}},
            "output_config: Extra inputs are not permitted",
            {},
            ["output_config.effort"],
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


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens is too large: 20000. This model supports at most 8192 completion tokens, and you provided 20000.",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "`max_tokens` must be less than or equal to `8192`, the maximum value is less than the `context_window`",
        "The maximum tokens you requested exceeds the model limit of 8,192",
        "It has a maxOutputTokens value of 20000 but the supported range is from 1 (inclusive) to 8193 (exclusive).",
        f"Error code: 400 - {[pydantic('max_tokens', msg='Input should be less than or equal to 8192', given=20000)]}",
    ],
)
def test_a_limit_is_lowered_to_the_maximum_that_the_server_states_and_never_raised(message):
    adaptations = taught({"max_tokens": 20000}, message)
    limits = [adaptations.applied(URL, ASKED | {"max_tokens": each})[0]["max_tokens"] for each in (50, 8192, 9000)]
    assert limits == [50, 8192, 8192]


@pytest.mark.parametrize(
    ("settings", "message", "after", "untouched"),
    [
        (
            {"temperature": 0, "top_p": 0.5},
            "`temperature` and `top_p` cannot both be specified for this model. Please use only one.",
            {"temperature": 0},
            {"top_p": 0.5},
        ),
        (
            {"temperature": 0, "thinking": BUDGET},
            "`temperature` may only be set to 1 when thinking is enabled or in adaptive mode.",
            {"thinking": BUDGET},
            {"temperature": 0, "thinking": {"type": "disabled"}},
        ),
        (
            {"thinking": BUDGET, "tool_choice": {"type": "any"}},
            "Thinking may not be enabled when tool_choice forces tool use.",
            {"tool_choice": {"type": "any"}},
            {"thinking": BUDGET, "tool_choice": {"type": "auto"}},
        ),
        (
            {"reasoning_effort": "low", "tools": TOOLS},
            "Function tools with reasoning_effort are not supported for gpt-5.4 in /v1/chat/completions.",
            {"tools": TOOLS},
            {"reasoning_effort": "low"},
        ),
        (
            {"temperature": 0, "reasoning_effort": "low"},
            "Unsupported parameter: 'temperature' is not supported with this model.",
            {"reasoning_effort": "low"},
            {"temperature": 0, "reasoning_effort": "none"},
        ),
        ({"temperature": 1.8}, "temperature: range: 0..1", {}, {"temperature": 0.5}),
        ({"temperature": 0}, "`temperature` must be strictly positive", {}, {"temperature": 0.5}),
        (
            {"reasoning_effort": "xhigh"},
            "`reasoning_effort` must be one of `low`, `medium`, or `high`",
            {"reasoning_effort": "high"},
            {"reasoning_effort": "low"},
        ),
        (
            {"reasoning": {"enabled": False}},
            "Reasoning is mandatory for this endpoint and cannot be disabled.",
            {},
            {"reasoning": {"effort": "low"}},
        ),
    ],
)
def test_a_request_that_the_server_would_take_is_left_as_it_is(settings, message, after, untouched):
    adaptations = taught(settings, message)
    assert adaptations.applied(URL, ASKED | settings)[0] == ASKED | after
    assert adaptations.applied(URL, ASKED | untouched) == (ASKED | untouched, [])


def test_a_model_that_takes_one_temperature_refuses_the_others_only_once():
    message = "Unsupported value: 'temperature' does not support 0.2 here. Only the default (1) value is supported."
    assert taught({"temperature": 0.2}, message).applied(URL, ASKED | {"temperature": 0.7}) == (ASKED, ["temperature"])


PROTECTED = {
    "tools": TOOLS,
    "tool_choice": "required",
    "response_format": {"type": "json_object"},
    "output_config": {"format": {"type": "json_schema"}},
    "stop": ["\n"],
    "logit_bias": {"1": 100},
    "n": 3,
    "parallel_tool_calls": False,
    "provider": {"zdr": True},
    "inference_geo": "us",
    "prompt_cache_retention": "in_memory",
    "modalities": ["text", "audio"],
    "max_output_tokens": 50,
}
SAYS = "My temperature is not supported by the doctor"
EVERYTHING = {"temperature": 0.5, "top_p": 7, "max_tokens": 9000, "store": False, "seed": 1} | PROTECTED
EVERYTHING |= {"model": "m", "messages": [{"role": "user", "content": SAYS}]}


@pytest.mark.parametrize(
    "body",
    [
        *(f"Unsupported parameter: '{name}' is not supported with this model." for name in PROTECTED),
        error("Unknown model", request=EVERYTHING),
        f"Unsupported request: {json.dumps(EVERYTHING)}",
        f"Unsupported request: {EVERYTHING}"[:120],
        'Unsupported request: ..., "temperature": 0.5, "seed": 1',
        {"detail": [pydantic("foo", given=EVERYTHING)]},
        {"detail": [pydantic("messages", 0, "user", "seed")]},
        f"This content is not allowed: {SAYS}",
        "Invalid schema for function 'weather': In context=('properties', 'temperature'), 'format' is not supported.",
        "tools.0.custom.temperature: Extra inputs are not permitted",
        "'max_tokens' is too large: 9000. This model's maximum context length is 8192 tokens.",
        "input length and `max_tokens` exceed context limit: 198000 + 9000 > 200000",
        "`inputs` tokens + `max_tokens` must be <= 4096",
        "max_tokens must be at most 1532",
        "Unsupported value: 'top_p' must be at most 1, but got 7.",
        "Unsupported value: 'store' does not support false with this model.",
        "Store must be set to true",
        "Unknown parameter: 'foo'. Supported parameters: temperature, seed, max_tokens.",
        "The model `acme/seed-1` is not supported.",
        b"\xff\x00{{{'" * 50_000,
        b"",
    ],
    ids=lambda body: str(body)[:60],
)
def test_any_other_error_teaches_nothing(body):
    adaptations = Adaptations()
    assert not adaptations.learn(refusal(EVERYTHING, body), EVERYTHING)
    assert adaptations.applied(URL, EVERYTHING) == (EVERYTHING, [])


@pytest.mark.parametrize(
    ("settings", "name", "fixed"),
    [
        ({"temperature": 0}, "temperature", "temperature"),
        ({"reasoning": {"effort": "low"}}, "reasoning.effort", "reasoning"),
        ({"reasoning": {"effort": "low"}}, "reasoning", "reasoning.effort"),
        ({"max_tokens": 9}, "max_tokens", "max_tokens"),
        ({"max_tokens": 9}, "max_tokens", "max_completion_tokens"),
    ],
)
def test_what_the_user_set_is_never_changed(settings, name, fixed):
    request = ASKED | settings
    assert not Adaptations().learn(refusal(request, f"Unsupported parameter: '{name}'"), request, [fixed])


def test_a_change_is_for_one_model_at_one_address_after_one_kind_of_status():
    request, message = ASKED | {"seed": 1}, "Unsupported parameter: 'seed'"
    adaptations = taught(request, message)
    assert adaptations.learn(refusal(request, message, 422), request)  # Another thread had it in flight.
    assert adaptations.applied(URL, request | {"model": "other"})[1] == []
    assert adaptations.applied(URL.replace("v1", "v2"), request)[1] == []
    assert not Adaptations().learn(refusal(request, message, 500), request)


def test_a_change_that_does_not_end_the_complaint_is_forgotten():
    request, message = ASKED | {"seed": 1}, "Unsupported topic: seed"
    adaptations = taught(request, message)
    assert not adaptations.learn(refusal(ASKED, message), ASKED)
    assert adaptations.applied(URL, request) == (request, [])


def test_the_oldest_models_are_forgotten():
    adaptations, requests = Adaptations(), [ASKED | {"model": f"m{at}", "seed": 1} for at in range(MOST_MODELS + 1)]
    for request in requests:
        adaptations.learn(refusal(request, "Unsupported parameter: 'seed'"), request)
    assert [bool(adaptations.applied(URL, each)[1]) for each in requests] == [False] + [True] * MOST_MODELS


@pytest.mark.parametrize("seed", range(100))
def test_whatever_a_server_complains_of_the_asking_ends_and_the_question_and_a_limit_remain(seed):
    rng, adaptations = random.Random(seed), Adaptations()
    request = EVERYTHING | {"reasoning_effort": "low", "thinking": BUDGET, "logprobs": True, "max_tokens": 90000}
    before = copy.deepcopy(request)
    forms = [
        "Unsupported parameter: '{0}'",
        "{0} and {1} cannot both be specified",
        "{0} must be one of {3}",
        "{0} must be at most {2}",
        "{0}.type.enabled is not supported",
    ]
    for _ in range(30):
        sent = adaptations.applied(URL, request)[0]
        limit = sent.get("max_tokens") or sent["max_completion_tokens"]
        assert limit <= 90000
        assert sent.items() >= (PROTECTED | {"messages": request["messages"]}).items()
        said = rng.sample(list(sent), 2), limit - 100, rng.choice(["low", "high"])
        errors = [error(rng.choice(forms).format(name, said[0][0], *said[1:])) for name in rng.sample(list(sent), 15)]
        if not adaptations.learn(refusal(sent, errors), sent):
            break
        assert adaptations.applied(URL, request)[0] != sent
    else:
        pytest.fail("It went on asking.")
    assert request == before


def test_threads_that_are_refused_together_all_ask_again():
    adaptations, request = Adaptations(), ASKED | {"seed": 1, "max_tokens": 9, "temperature": 0}

    def answered(_):
        while refused := next((name for name in request.keys() - ASKED if name in (sent := applied())), None):
            if not adaptations.learn(refusal(sent, f"Unsupported parameter: '{refused}'"), sent):
                return False
        return True

    def applied():
        return adaptations.applied(URL, request)[0]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(answered, range(32)))
    assert applied() == ASKED | {"max_completion_tokens": 9}
