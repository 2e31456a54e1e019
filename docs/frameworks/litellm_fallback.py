"""LiteLLM with a second model to fall back on."""

import litellm

messages = [{"role": "user", "content": "Hi"}]
reply = litellm.completion(model="openai/gpt-4o-mini", messages=messages, fallbacks=["openai/gpt-4o"])
print(reply.choices[0].message.content)
