"""The model settings that a candidate may use. Each only shapes one request, or labels it."""

_BY_PREFIX = {
    "": """max_tokens temperature top_p top_k timeout request_timeout first_event_timeout framing_announcement
        max_retries parallel_tool_calls tool_choice seed presence_penalty frequency_penalty logit_bias stop_sequences
        thinking thinking_summary citations cache service_tier""",
    "openai_": """reasoning_effort reasoning_deadline reasoning_mode reasoning_context reasoning_summary logprobs
        top_logprobs user safety_identifier moderation text_verbosity service_tier prediction prompt_cache_key
        prompt_cache_retention prompt_cache_options cache_instructions continuous_usage_stats include_raw_annotations
        include_unmapped_response_data send_reasoning_ids truncation""",
    "anthropic_": """metadata thinking thinking_display cache cache_tool_definitions cache_instructions cache_messages
        service_tier effort task_budget eager_input_streaming betas speed inference_geo""",
    "google_": """safety_settings thinking_config labels video_resolution cached_content logprobs top_logprobs
        cloud_service_tier model_armor_config""",
    "google_interactions_": "thinking_level thinking_summaries safety_settings response_format service_tier",
    "bedrock_": """guardrail_config performance_configuration request_metadata thinking_display cache_tool_definitions
        cache_instructions cache_messages service_tier inference_profile""",
    "openrouter_": """models provider transforms reasoning usage cache_instructions cache_messages
        cache_tool_definitions""",
    "xai_": "logprobs top_logprobs user reasoning_effort include_encrypted_content",
    "groq_": "reasoning_format reasoning_effort service_tier",
    "cerebras_": "disable_reasoning clear_thinking",
    "huggingface_": "logprobs top_logprobs",
    "mistral_": "prompt_cache_key",
    "snowflake_": "reasoning",
    "zai_": "clear_thinking",
}

ALLOWED = frozenset(prefix + name for prefix, names in _BY_PREFIX.items() for name in names.split())
