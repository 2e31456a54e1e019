"""The template for httpx with no SDK."""

from chaosplay.core.pysource import Source, invocation
from chaosplay.render.code.parts import add_ask, api_key_option, common_options
from chaosplay.scenario.client import Client

# By API, and by whether the client streams.
_ASK = {
    ("chat", False): """
        body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}]}
        response = ${await}$client.post("chat/completions", json=body)
        choice = response.raise_for_status().json().get("choices", [{}])[0]
        return Answer(choice.get("message", {}).get("content") or "", choice.get("finish_reason") == "stop")
    """,
    ("chat", True): """
        text, finished = "", False
        body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}], "stream": True}
        ${async}with $client.stream("POST", "chat/completions", json=body) as response:
            if response.is_error:
                ${await}response.${a}read()
                response.raise_for_status()
            ${async}for line in response.${a}iter_lines():
                if line.startswith("data: {"):
                    for choice in json.loads(line[6:]).get("choices", []):
                        text += choice["delta"].get("content") or ""
                        finished |= choice.get("finish_reason") == "stop"
        return Answer(text, finished)
    """,
    ("responses", False): """
        response = ${await}$client.post("responses", json={"model": MODEL, "input": prompt})
        reply = response.raise_for_status().json()
        parts = [part for item in reply["output"] for part in item.get("content", [])]
        return Answer("".join(part.get("text", "") for part in parts), reply["status"] == "completed")
    """,
    ("responses", True): """
        text, finished = "", False
        body = {"model": MODEL, "input": prompt, "stream": True}
        ${async}with $client.stream("POST", "responses", json=body) as response:
            if response.is_error:
                ${await}response.${a}read()
                response.raise_for_status()
            ${async}for line in response.${a}iter_lines():
                if line.startswith("data: {"):
                    event = json.loads(line[6:])
                    if event["type"] == "response.output_text.delta":
                        text += event["delta"]
                    finished |= event["type"] == "response.completed"
        return Answer(text, finished)
    """,
}


def write(source: Source, client: Client, variable: str) -> None:
    options = common_options(source, client, variable, "httpx")
    options.setdefault("base_url", 'os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")')
    key = api_key_option(variable).get("api_key", 'os.environ["OPENAI_API_KEY"]')
    options["headers"] = f'{{"Authorization": "Bearer " + {key}}}'
    limits = f"httpx.Limits(max_connections={client.effective.pool})"
    if client.max_retries:
        options["transport"] = f"httpx.${{Async}}HTTPTransport(retries={client.max_retries}, limits={limits})"
    elif client.pool:
        options["limits"] = limits
    source.add(invocation(f"{variable} = httpx.${{Async}}Client", options), "httpx", "os")
    if client.stream:
        source.needs("json")
    add_ask(source, variable, _ASK[client.api, client.stream])
