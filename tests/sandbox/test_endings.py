"""How a model's reply ended reaches the service from a sandbox."""

ASKS = """
    import openai
    def run(question):
        url, *endings = question.split()
        client = sl.instrument(openai.OpenAI(base_url=url, api_key="not-a-key"))
        return [client.chat.completions.create(model=each, messages=[]).choices[0].message.content for each in endings]
"""


def test_a_last_reply_that_was_cut_off_fails_that_run_alone(sandboxed, runs, provider):
    provider.script = lambda request: ("Text", [], request["model"])
    candidate = sandboxed(ASKS, hosts=[provider.url.removeprefix("http://")])
    cut_off, recovered = runs(candidate, f"{provider.url}/v1 stop length", f"{provider.url}/v1 length stop")
    assert (cut_off.error.type, cut_off.output, cut_off.usage.output_tokens) == ("CutOffReply", ["Text"] * 2, 14)
    assert recovered.error is None
