"""What only the server sees, made by real clients."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest
import tenacity

import chaosplay
from chaosplay.analysis.served import describe
from chaosplay.programs import standalone as service
from tests.support.scenarios import HANG, status

QUICK_503 = status(503, headers={"retry-after-ms": 20})


def ask(server, **options):
    with openai.OpenAI(base_url=server.base_url, api_key="unused", **options) as client:
        client.responses.create(model="m", input="one prompt")


def seen(server):
    assert server.requests
    return httpx.get(server.base_url.replace("/v1", "/_chaosplay/trace"), trust_env=False).json()


def test_a_call_that_timed_out_three_times_is_no_pass(chaos_server, monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.02)
    chaos_server.configure(faults=[HANG])
    with pytest.raises(openai.APITimeoutError):
        ask(chaos_server, timeout=0.3)
    trace = seen(chaos_server)
    assert [(call["outcome"], call["requests"], call["inferred"]) for call in trace["calls"]] == [
        ("error", 3, True)
    ]
    assert (trace["summary"]["abandoned"], trace["client"]) == (
        3,
        {"timeout": 0.3, "sdk_retries": 2, "outer_retries": 0},
    )
    assert "gave-up" in [finding["id"] for finding in trace["findings"]]


def test_stacked_retries_are_one_call_of_nine_requests(chaos_server):
    chaos_server.configure(faults=[QUICK_503])
    with pytest.raises(tenacity.RetryError):
        tenacity.Retrying(stop=tenacity.stop_after_attempt(3))(ask, chaos_server)
    trace = seen(chaos_server)
    assert (trace["summary"]["calls"], trace["summary"]["amplification"]) == (1, 9)
    assert "layers-multiply" in [finding["id"] for finding in trace["findings"]]


@pytest.mark.parametrize("threads", [1, 12])
def test_twelve_calls_with_one_prompt_are_no_storm(chaos_server, threads):
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: ask(chaos_server, timeout=30), range(12)))
    trace = seen(chaos_server)
    assert (trace["summary"]["calls"], trace["summary"]["amplification"], trace["findings"]) == (12, 1, [])


def test_overlapping_calls_that_all_fail_stay_apart(chaos_server):
    def fail(_):
        with contextlib.suppress(openai.APIError):
            client.responses.create(model="m", input="one prompt")

    chaos_server.configure(faults=[status(503, headers={"retry-after-ms": 400})])
    with (
        openai.OpenAI(base_url=chaos_server.base_url, api_key="unused") as client,
        ThreadPoolExecutor(12) as pool,
    ):
        list(pool.map(fail, range(12)))
    assert [call.requests for call in chaos_server.calls] == [3] * 12


def test_windows_count_from_the_first_request():
    with chaosplay.serve({"server": {"faults": [status(400, until="0.5s")]}}) as server:
        time.sleep(0.6)
        with pytest.raises(openai.BadRequestError):
            ask(server)


def test_the_server_remembers_a_bounded_number_of_requests(monkeypatch):
    monkeypatch.setattr(service, "REMEMBERED", 5)
    running = service.Service(chaosplay.load({}), describe=describe)
    with contextlib.closing(running), httpx.Client(trust_env=False) as client:
        for _ in range(12):
            client.post(f"{running.origin}/v1/responses", json={"input": ""})
        assert (len(running.snapshot().requests), running.snapshot().total) == (5, 12)


def test_a_change_reaches_a_backup_that_has_been_asked_already():
    running = service.Service(chaosplay.load({"backups": {"b": {"delay": 0}}}), describe=describe)
    url = f"{running.origin}/backup/b/v1/responses"
    with contextlib.closing(running), httpx.Client(trust_env=False) as client:
        assert client.post(url, json={"input": ""}).status_code == 200
        running.change(chaosplay.load({"backups": {"b": {"delay": 0, "faults": [status(503)]}}}), "down")
        assert client.post(url, json={"input": ""}).status_code == 503


@pytest.mark.parametrize("settings", [{"faults": [{"kind": "truncate"}]}, {"chunk_interval": 5}])
def test_streams_that_end_early_or_are_left_on_purpose_are_separate_calls(chaos_server, settings):
    chaos_server.configure(**settings)
    with openai.OpenAI(base_url=chaos_server.base_url, api_key="unused") as client:
        for _ in range(12):
            with client.responses.create(model="m", input="one prompt", stream=True) as stream:
                next(stream)
    trace = seen(chaos_server)
    assert (trace["summary"]["calls"], trace["findings"]) == (12, [])


@pytest.mark.parametrize(("language", "findings"), [("python", ["no-timeout"]), ("js", [])])
def test_only_the_python_sdk_means_no_timeout_by_stating_none(chaos_server, language, findings):
    headers = {"x-stainless-lang": language, "x-stainless-retry-count": "0"}
    httpx.post(f"{chaos_server.base_url}/responses", json={"input": ""}, headers=headers, trust_env=False)
    assert [finding["id"] for finding in seen(chaos_server)["findings"]] == findings
