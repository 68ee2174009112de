"""One question, put to each API through its official SDK."""

import openai

KEY = "sk-primary-0123456789"
APIS = ["chat", "responses", "anthropic"]


def client_for(api, url, *, is_async=False, **options):
    if api == "anthropic":
        import anthropic  # It takes seconds, which only a worker that runs such a test should pay.

        return (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(base_url=url, api_key=KEY, **options)
    return (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=f"{url}/v1", api_key=KEY, **options)


def create(client, api, question, model="old", **more):
    messages = [{"role": "user", "content": question}]
    if api == "chat":
        return client.chat.completions.create(model=model, **{"messages": messages} | more)
    if api == "responses":
        return client.responses.create(model=model, **{"input": question} | more)
    return client.messages.create(model=model, **{"messages": messages, "max_tokens": 50} | more)


def text_of(api, reply):
    if api == "chat":
        return reply.choices[0].message.content
    return reply.output_text if api == "responses" else "".join(getattr(each, "text", "") for each in reply.content)


def piece_of(api, event):
    if api == "chat":
        return "".join(choice.delta.content or "" for choice in event.choices)
    if api == "responses":
        return event.delta if event.type == "response.output_text.delta" else ""
    return getattr(event.delta, "text", "") if event.type == "content_block_delta" else ""


def ask(client, api, question, *, stream=False, **more):
    if stream:
        return "".join(piece_of(api, event) for event in create(client, api, question, stream=True, **more))
    return text_of(api, create(client, api, question, **more))


async def ask_async(client, api, question, *, stream=False):
    if stream:
        return "".join([piece_of(api, event) async for event in await create(client, api, question, stream=True)])
    return text_of(api, await create(client, api, question))
