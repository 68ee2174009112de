"""What of a request may be stored and sent to another model. Anything that is not listed here never is."""

from shadowlane.record import Api

Names = frozenset[str]


def _names(text: str) -> Names:
    return frozenset(text.split())


_OPENAI = """model temperature top_p top_logprobs tools tool_choice parallel_tool_calls moderation
    prompt_cache_key prompt_cache_options prompt_cache_retention"""
_COMPATIBLE = "top_k min_p repetition_penalty repeat_penalty chat_template_kwargs"
# Ways of giving a schema, or of going on with the last message, that only some servers of Chat Completions have.
CONSTRAINTS = _names("""guided_json guided_regex guided_choice guided_grammar structured_outputs grammar json_schema
    continue_final_message""")

FIELDS: dict[Api, Names] = {
    "chat": _names(f"""{_OPENAI} {_COMPATIBLE} messages audio modalities functions function_call frequency_penalty
        presence_penalty logit_bias logprobs max_tokens max_completion_tokens n prediction reasoning_effort
        response_format seed stop verbosity""")
    | CONSTRAINTS,
    "responses": _names(f"{_OPENAI} input instructions max_output_tokens max_tool_calls reasoning text truncation"),
    "anthropic": _names("""model messages system max_tokens temperature top_p top_k stop_sequences tools tool_choice
        thinking output_config output_format cache_control inference_geo speed"""),
}

# Which hosts a gateway may give the prompt to, and who may keep it. They mean the same in each of its APIs.
ROUTING = _names("""provider providerOptions provider_options models route transforms zdr no-log guardrails
    disable_fallbacks storage_routing inference_geo""")
_TIERS = "service_tier fallbacks access_programs server_timeout_minutes context_management image usage"
_THINKING = """reasoning thinking enable_thinking thinking_budget include_reasoning reasoning_format reasoning_split
    think disable_reasoning clear_thinking prompt_mode"""
_DECODING = """top_a typical_p min_tokens best_of length_penalty ignore_eos stop_token_ids skip_special_tokens do_sample
    add_generation_prompt cache_prompt cache_salt random_seed safe_prompt safety_settings keep_alive options n_predict
    mirostat mirostat_tau mirostat_eta repeat_last_n dry_multiplier"""
# What one server takes beside the API's own fields. None can cause an effect, and another server is not given them.
SETTINGS: dict[Api, Names] = {
    api: (ROUTING | _names(f"{_TIERS} {_THINKING} {_DECODING} {_COMPATIBLE} seed")) - own for api, own in FIELDS.items()
}

# A request with one of these is not mirrored. To strip it would change the question.
REFUSED_FIELDS = {
    **dict.fromkeys(
        _names("conversation previous_response_id prompt container thread background compaction"), "provider_state"
    ),
    **dict.fromkeys(
        _names("mcp_servers web_search_options data_sources plugins search_parameters"), "unsupported_tool"
    ),
}

# Left out without a mark, since the model never sees them.
SILENT = _names("""stream stream_options store metadata user safety_identifier include diagnostics
    billing_policy user_profile_id api_key id status annotations logprobs citations index parsed parsed_arguments
    caller comparison_response_id eager_input_streaming fallback_credit_token""")

REASONING = _names("""reasoning reasoning_content reasoning_details thinking redacted_thinking thinking_blocks
    extra_content thought_signature reasoning_text reasoning_opaque""")

_TOOL = "type name description strict cache_control"
# The keys that each type of object keeps. A type of None is an object that names none.
TOOLS: dict[Api, dict[str | None, Names]] = {
    "chat": {"function": _names("type function cache_control")},
    "responses": {"function": _names(f"{_TOOL} parameters output_schema")},
    "anthropic": dict.fromkeys(("custom", None), _names(f"{_TOOL} input_schema input_examples")),
}
CACHE_OPTIONS = _names("mode ttl")
FUNCTION = _names("name description parameters strict arguments")
TOOL_CALLS: dict[str | None, Names] = dict.fromkeys(("function", None), _names("id type function"))

ITEMS: dict[Api, dict[str | None, Names]] = {
    "chat": {
        None: _names("role content name refusal tool_calls tool_call_id function_call cache_control prefix partial")
    },
    "responses": {
        **dict.fromkeys(("message", None), _names("type role content phase")),
        "function_call": _names("type call_id name arguments"),
        "function_call_output": _names("type call_id name output"),
    },
    "anthropic": {None: _names("role content")},
}

PARTS: dict[Api, dict[str | None, Names]] = {
    "chat": {
        kind: _names(f"type cache_control prompt_cache_breakpoint {kind}")
        for kind in _names("text refusal image_url input_audio file")
    },
    "responses": {
        **dict.fromkeys(("input_text", "output_text"), _names("type text prompt_cache_breakpoint")),
        "refusal": _names("type refusal"),
        "input_image": _names("type image_url detail prompt_cache_breakpoint"),
        "input_file": _names("type file_data filename detail prompt_cache_breakpoint"),
    },
    "anthropic": {
        "text": _names("type cache_control text"),
        "image": _names("type cache_control source"),
        "document": _names("type cache_control source title context citations"),
        "search_result": _names("type cache_control source title content citations"),
        "tool_use": _names("type cache_control id name input"),
        "tool_result": _names("type cache_control tool_use_id content is_error"),
    },
}
