"""The soak's model calls. A sandbox loads the SDK with this module, and so not within a run's timeout."""

import openai

import shadowlane as sl

completions = sl.instrument(openai.OpenAI(max_retries=0)).chat.completions  # In a sandbox, it calls the relay.


def complete(model, question):
    return completions.create(model=model, messages=[{"role": "user", "content": question}]).choices[0].message.content


def ask(question):
    return complete("gpt-4o", question)


def candidate_ask(question):
    return complete("gpt-4o-mini", question)
