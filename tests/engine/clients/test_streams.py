import pytest

from chaosplay.core.reply_script import ANSWER
from tests.support.scenarios import HANG, one_call, play, retry

TEN = {"chunks": 10}
both_apis = pytest.mark.parametrize("api", ["chat", "responses"])


def after_three(kind, **keys):
    return {"kind": kind, "after": 3, **keys}


@both_apis
@pytest.mark.parametrize("library", ["openai", "langchain", "httpx"])
def test_a_timeout_bounds_each_read_and_not_the_stream(library, api):
    call = one_call(server={**TEN, "chunk_interval": 0.2}, library=library, api=api, stream=True, timeout=0.5)
    assert (call.outcome, call.requests, call.duration, call.chunks, call.content) == ("ok", 1, 2, 10, ANSWER)


@both_apis
def test_a_stalled_stream_keeps_its_chunks_and_is_not_retried(api):
    call = one_call(after_three("stall", duration=2), server=TEN, api=api, stream=True, timeout=0.5)
    assert (call.error, call.requests, call.chunks) == ("APITimeoutError", 1, 3)
    assert call.content and ANSWER.startswith(call.content)


def test_on_the_real_clock_a_slow_stream_ends_and_a_stalled_one_times_out():
    server = {**TEN, "chunk_interval": 0.01}
    slow = one_call(server=server, stream=True, timeout=2, clock="real")
    stalled = one_call(after_three("stall"), server=server, stream=True, timeout=0.5, clock="real")
    assert (slow.outcome, slow.chunks, stalled.error, stalled.chunks) == ("ok", 10, "APITimeoutError", 3)


@both_apis
@pytest.mark.parametrize(
    ("library", "error", "duration"), [("openai", None, 300), ("langchain", "StreamChunkTimeoutError", 120)]
)
def test_keepalives_defeat_the_timeout_but_not_the_chunk_timeout(library, error, duration, api):
    fault = after_three("stall", duration=300, keepalive=5)
    call = one_call(fault, library=library, api=api, stream=True, timeout=10)
    assert (call.error, call.duration, call.requests) == (error, duration, 1)


def test_the_chunk_timeout_also_bounds_the_sdks_retries():
    result = play(HANG, library="langchain", stream=True, timeout=30, chunk_timeout=45)
    assert (result.calls[0].duration, result.calls[0].requests, result.worst_case.timeouts) == (45, 2, 45)


def test_blank_lines_keep_a_plain_reply_alive():
    call = one_call({"kind": "stall", "duration": 600, "keepalive": 5}, timeout=10)
    assert (call.outcome, call.duration, call.requests) == ("ok", 600, 1)


@both_apis
def test_a_severed_stream_raises(api):
    call = one_call(after_three("cut"), api=api, stream=True)
    assert (call.error, call.requests, call.chunks) == ("APIConnectionError", 1, 3)


@both_apis
@pytest.mark.parametrize("library", ["openai", "langchain", "httpx"])
def test_a_stream_that_ends_early_raises_nothing(library, api):
    call = one_call(after_three("truncate"), library=library, api=api, stream=True)
    assert (call.outcome, call.error, call.requests, call.chunks) == ("wrong", None, 1, 3)
    assert f"of {len(ANSWER)} characters" in call.reason


@both_apis
def test_a_required_finish_signal_raises_and_the_middleware_retries(api):
    client = {"library": "langchain", "api": api, "stream": True, "require_finish_signal": True}
    alone = one_call(after_three("truncate"), **client)
    retried = one_call(after_three("truncate", first=1), **client, layers=[retry("middleware")])
    assert (alone.error, alone.requests) == ("IncompleteStreamError", 1)
    assert (retried.outcome, retried.requests) == ("ok", 2)


def test_a_restarted_stream_repeats_chunks_but_ends_clean():
    call = one_call(
        after_three("cut", first=1),
        server=TEN,
        library="langchain",
        stream=True,
        layers=[retry("middleware")],
    )
    assert (call.outcome, call.requests, call.chunks, call.content, call.repeated) == (
        "ok",
        2,
        13,
        ANSWER,
        True,
    )


@pytest.mark.parametrize(
    ("client", "outcome", "error"),
    [
        ({"stream": True}, "error", "APIError"),
        ({}, "wrong", None),
        ({"library": "langchain"}, "error", "ValueError"),
        ({"api": "responses", "stream": True}, "error", "APIError"),
        ({"api": "responses", "stream": True, "library": "langchain"}, "error", "OpenAIStreamServerError"),
    ],
)
def test_an_error_under_status_200(client, outcome, error):
    call = one_call(after_three("inband_error"), **client)
    assert (call.outcome, call.error, call.requests) == (outcome, error, 1)


def test_the_sdk_returns_an_html_page_as_the_result():
    call = one_call({"kind": "garbage"})
    assert (call.outcome, call.content[:6]) == ("wrong", "<html>")


def test_the_outcome_follows_what_was_received_and_not_the_fault():
    assert one_call({"kind": "truncate", "after": 5}, stream=True).outcome == "ok"


@pytest.mark.parametrize(
    ("keys", "stream", "outcome", "took"),
    [({}, True, "ok", 40), ({"duration": 15}, True, "ok", 15), ({}, False, "error", 10)],
)
def test_a_drip_outlasts_the_timeout_only_in_a_stream(keys, stream, outcome, took):
    call = one_call({"kind": "drip", "interval": 8, **keys}, stream=stream, timeout=10, max_retries=0)
    assert (call.outcome, call.duration) == (outcome, took)
