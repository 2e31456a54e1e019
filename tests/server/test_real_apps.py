import datetime
import enum
import json

import httpx
import openai
import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, Field, TypeAdapter

from chaosplay.steps import ANSWER
from tests.support.scenarios import status

HELLO = [{"role": "user", "content": "my secret prompt"}]
TOOL = {
    "type": "function",
    "name": "look",
    "parameters": {"type": "object", "required": ["a"], "properties": {"a": {"type": "string"}}},
}


class Colour(enum.Enum):
    RED = "red"


class Part(BaseModel):
    weight: float = Field(gt=0, lt=1)


class Thing(BaseModel):
    name: str = Field(min_length=2)
    count: int = Field(ge=3)
    colour: Colour
    made: datetime.date
    parts: list[Part] = Field(min_length=1)
    parent: "Thing | None"


@pytest.fixture
def sdk(chaos_server):
    with openai.OpenAI(base_url=chaos_server.base_url, api_key="sk-secret", max_retries=0) as client:
        yield client


@pytest.fixture
def http(chaos_server):
    with httpx.Client(
        base_url=chaos_server.base_url.removesuffix("/v1"), trust_env=False, timeout=60
    ) as client:
        yield client


def events(response):
    return [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: {")]


def test_chat_replies_fit_the_sdks_types(http):
    body = {"model": "any/name:1", "messages": HELLO, "tools": [{"type": "function", "function": TOOL}]}
    reply = ChatCompletion.model_validate(http.post("/v1/chat/completions", json=body).json())
    assert (reply.model, reply.choices[0].message.content) == ("any/name:1", ANSWER)
    streamed = http.post(
        "/v1/chat/completions", json=body | {"stream": True, "stream_options": {"include_usage": True}}
    )
    *_, finish, usage = map(ChatCompletionChunk.model_validate, events(streamed))
    assert (finish.choices[0].finish_reason, usage.choices, usage.usage.total_tokens > 0) == (
        "stop",
        [],
        True,
    )
    assert streamed.text.endswith("data: [DONE]\n\n")


@pytest.mark.parametrize(
    ("faults", "extra", "ending"),
    [
        (
            [],
            {},
            [
                "response.output_text.done",
                "response.content_part.done",
                "response.output_item.done",
                "response.completed",
            ],
        ),
        (
            [],
            {"tools": [TOOL], "tool_choice": "required"},
            ["response.function_call_arguments.done", "response.output_item.done", "response.completed"],
        ),
        (
            [{"kind": "inband_error", "code": "insufficient_quota"}],
            {},
            ["response.output_text.delta", "error", "response.failed"],
        ),
    ],
)
def test_responses_events_fit_the_sdks_types_and_come_in_order(chaos_server, http, faults, extra, ending):
    chaos_server.configure(faults=faults)
    streamed = http.post("/v1/responses", json={"input": "hi", "stream": True, **extra})
    parsed = TypeAdapter(list[ResponseStreamEvent]).validate_python(events(streamed))
    kinds = [event.type for event in parsed]
    assert kinds[:3] == ["response.created", "response.in_progress", "response.output_item.added"]
    assert kinds[-len(ending) :] == ending
    assert [event.sequence_number for event in parsed] == list(range(len(parsed)))


def test_the_sdks_helpers_work(sdk, http):
    assert (
        Response.model_validate(http.post("/v1/responses", json={"input": "hi"}).json()).output_text == ANSWER
    )
    with sdk.responses.stream(model="m", input="hi", text_format=Thing) as stream:
        assert stream.get_final_response().output_parsed.count == 3
    assert (
        sdk.chat.completions.parse(model="m", messages=HELLO, response_format=Thing).choices[0].message.parsed
    )
    assert [model.id for model in sdk.models.list()] == ["chaosplay"]
    assert sdk.models.retrieve("gpt-x").id == "gpt-x"
    one, same, other = (
        each.embedding for each in sdk.embeddings.create(model="m", input=["a", "a", "b"]).data
    )
    assert one == same != other
    assert (len(one), sum(value**2 for value in one)) == (1536, pytest.approx(1))


@pytest.mark.parametrize("responses", [False, True])
def test_langchain_works_unchanged(chaos_server, responses):
    def look(what: str) -> str:
        """Looks something up."""
        return what

    where = {"base_url": chaos_server.base_url, "api_key": "unused"}
    model = ChatOpenAI(model="m", use_responses_api=responses, **where)
    for method in ("json_schema", "function_calling"):
        assert model.with_structured_output(Thing, method=method).invoke("hi").colour is Colour.RED
    assert create_agent(model, tools=[look]).invoke({"messages": HELLO})["messages"][-1].text == ANSWER
    assert (
        len(OpenAIEmbeddings(check_embedding_ctx_length=False, dimensions=8, **where).embed_query("hi")) == 8
    )


def test_azures_paths(chaos_server):
    endpoint = chaos_server.base_url.removesuffix("/v1")
    with openai.AzureOpenAI(azure_endpoint=endpoint, api_key="unused", api_version="2024-10-21") as azure:
        assert (
            azure.chat.completions.create(model="mine", messages=HELLO).choices[0].message.content == ANSWER
        )
        assert azure.responses.create(model="mine", input="hi").output_text == ANSWER


def test_bodies_up_to_32_mb(http):
    def post(size):
        return http.post("/v1/responses", content=b'{"input": "' + b"x" * (size - 13) + b'"}')

    assert post(32 << 20).status_code == 200
    assert "32 MB" in post(33 << 20).json()["error"]["message"]


@pytest.mark.parametrize(
    ("method", "path", "body", "code"),
    [
        ("POST", "/v1/nothing", b"{}", 404),
        ("GET", "/v1/chat/completions", b"", 405),
        ("POST", "/v1/chat/completions", b"{not json", 400),
        ("POST", "/v1/chat/completions", b"\xff\xfe\xfd", 400),
        ("POST", "/v1/chat/completions", b"[]", 400),
        ("POST", "/v1/chat/completions", b'{"messages": 3}', 400),
        ("POST", "/v1/embeddings", b'{"input": "a", "dimensions": "x"}', 400),
    ],
)
def test_mistakes_get_an_openai_shaped_error(http, method, path, body, code):
    response = http.request(method, path, content=body)
    assert (response.status_code, set(response.json()["error"])) == (
        code,
        {"message", "type", "param", "code"},
    )


def test_a_bug_in_the_fake_is_a_readable_500(http, monkeypatch):
    monkeypatch.setattr("chaosplay.server.chat.Chat.whole", lambda chat, text: 1 / 0)
    response = http.post("/v1/chat/completions", json={"messages": []})
    assert response.status_code == 500
    assert "A bug in chaosplay" in response.json()["error"]["message"]


def test_error_bodies_follow_the_status_and_the_code(chaos_server, http):
    faults = [
        status(429, first=1),
        status(429, first=1, code="credit_balance_exhausted"),
        status(502, body="html"),
    ]
    chaos_server.configure(faults=faults)
    limited, empty, gateway = (http.post("/v1/responses", json={"input": ""}) for _ in range(3))
    assert limited.json()["error"]["code"] == "rate_limit_exceeded"
    assert empty.json()["error"]["type"] == "insufficient_quota"
    assert gateway.headers["content-type"].startswith("text/html") and "502 Bad Gateway" in gateway.text


def test_the_control_api_replaces_resets_and_keeps_no_secret(chaos_server, sdk, http):
    script = {"faults": [status(503, first=1)]}
    for _ in range(2):
        assert http.put("/_chaosplay/server", json=script).json()["faults"][0]["status"] == 503
        with pytest.raises(openai.InternalServerError):
            sdk.chat.completions.create(model="m", messages=HELLO)
    refused = http.put("/_chaosplay/server", json={"dealy": 1})
    assert 'Did you mean "delay"' in refused.json()["error"]["message"]
    assert http.get("/_chaosplay/server").json() == chaos_server.settings
    trace = http.get("/_chaosplay/trace")
    assert [request["status"] for request in trace.json()["requests"]] == [503, 503]
    assert "secret" not in trace.text + repr(chaos_server.requests)
    http.post("/_chaosplay/reset")
    assert chaos_server.requests == []


@pytest.mark.parametrize(
    "headers", [{"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}, {"Host": "rebound.example:80"}]
)
def test_a_web_page_cannot_drive_the_control_api(chaos_server, http, headers):
    assert http.put("/_chaosplay/server", json={"delay": 9}, headers=headers).status_code == 403
    assert chaos_server.settings["delay"] == 0
