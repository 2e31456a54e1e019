"""Programs that a look at their requests alone would misjudge. usage: python misjudged.py NAME"""

import asyncio
import contextlib
import sys

import openai
import tenacity


def say(client, turns=1, model="main"):
    conversation = [{"role": "user", "content": f"Turn {turn}"} for turn in range(turns)]
    return client.chat.completions.create(model=model, messages=conversation).choices[0].message.content


def growing(url=None):
    client = openai.OpenAI(base_url=url)
    for turns in range(1, 41):
        with contextlib.suppress(openai.BadRequestError):
            return say(client, turns)
    sys.exit("No length was accepted.")


def two_models(url=None):
    client = openai.OpenAI(base_url=url, timeout=10)
    with contextlib.suppress(openai.APIError):
        return say(client)
    return say(client, model="spare")


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(openai.APITimeoutError),
    stop=tenacity.stop_after_attempt(3),
    reraise=True,
)
def hidden_layer(url=None):
    return say(openai.OpenAI(base_url=url, timeout=20))


async def no_deadline(url=None):
    return await asyncio.to_thread(say, openai.OpenAI(base_url=url, timeout=30))


def prefixed(url=None):
    return f"Bot: {say(openai.OpenAI(base_url=url))}"


def twelve(url=None):
    client = openai.OpenAI(base_url=url, max_retries=0)
    for _ in range(12):
        with contextlib.suppress(openai.APIError):
            print(say(client))


if __name__ == "__main__":
    result = globals()[sys.argv[1]]()
    print(asyncio.run(result) if asyncio.iscoroutine(result) else result)
