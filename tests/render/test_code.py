"""The take-home code, run with the real libraries against the server, must send what the playground did."""

import itertools
import os
import threading
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from unittest import mock

import aiohttp
import httpx
import httpx2
import pytest

import chaosplay
from chaosplay.core.clock.virtual import waiting_for_pool
from chaosplay.core.trace.events import RequestArrived
from chaosplay.engine.clients.threads import in_thread
from chaosplay.engine.live.real_clients import serving
from chaosplay.provider.http import DIALECTS
from chaosplay.provider.request_ids import REQUEST_ID_HEADER, Dialling, RequestId, dialling
from chaosplay.render.code.program import python_for
from chaosplay.scenario.document import checked
from chaosplay.scenario.layers.call import Reply
from chaosplay.scenario.layers.fallback import Fallback
from tests.render.runs import measured
from tests.support.random_scenarios import random_scenario
from tests.support.scenarios import EACH_PRESET, keys_of, preset_run, retry, status

current = ContextVar("turn")
used_transports = set()
used_sessions = set()
# These loads are large enough for each preset's hedge, retry, limit or throttle to act.
SMALLER_LOADS = {"long-tail": 30, "token-limit": 60}


class GeneratedCode:
    """Stands where the real clients do. It only starts the servers, and calls the code's `call`."""

    def __init__(self, scenario):
        self.scenario = scenario
        self.servers = {}
        self.replicas = {}

    retrying = None

    async def warm_up(self, settings):
        return 0.0

    def connect(self, settings, provider):
        if provider.name not in self.servers:
            self.servers[provider.name] = serving(provider)
        return self.call

    def load(self):
        backups = dict.fromkeys(
            each.to for each in self.scenario.client.layers if isinstance(each, Fallback) and each.to
        )
        urls = {
            f"BACKUP_{at + 1}_BASE_URL": f"{self.servers[name].origin}/v1" for at, name in enumerate(backups)
        }
        for dialect in DIALECTS:
            urls |= dialect.environment(self.servers["primary"].origin)
        os.environ.update(urls, NO_PROXY="*", no_proxy="*")
        names = {"__name__": "generated"}
        exec(python_for(self.scenario), names)
        return names["call"]

    async def call(self, turn):
        replica = turn.call % self.scenario.load.replica_count
        if replica not in self.replicas:
            self.replicas[replica] = self.load()
        current.set((turn, self.scenario.client.asked))
        function = self.replicas[replica]
        try:
            answer = await (
                in_thread(lambda: function("hi")) if self.scenario.client.sync else function("hi")
            )
        except Exception as error:
            return Reply(f"raised {error!r}", False)
        return Reply(answer.text, answer.finished, answer.degraded, bool(answer.degraded and not answer.text))

    async def close(self):
        # The code leaves its client open, and LangChain would hand that to the next test's loop.
        while used_transports:
            await used_transports.pop().aclose()
        while used_sessions:
            await used_sessions.pop().close()
        for front in self.servers.values():
            await front.close()


def stamp():
    turn, asked = current.get()
    key = RequestId(turn.call, turn.step, next(turn.tries))
    dialling.set(Dialling(key, asked, itertools.count()))
    return {REQUEST_ID_HEADER: " ".join(map(str, key))}


@pytest.fixture(autouse=True)
def same_draws(monkeypatch):
    """Only our own clients send the header that keys the provider's draws, and mark their pool timeouts."""

    async def connected(event, info):
        waiting_for_pool.set(False)

    for transport in (httpx.AsyncHTTPTransport, httpx2.AsyncHTTPTransport):

        async def stamped(self, request, send=transport.handle_async_request):
            if REQUEST_ID_HEADER in request.headers:
                return await send(self, request)
            used_transports.add(self)
            request.headers.update(stamp())
            request.extensions["trace"] = connected
            waiting_for_pool.set(True)
            try:
                return await send(self, request)
            finally:
                waiting_for_pool.set(False)

        monkeypatch.setattr(transport, "handle_async_request", stamped)

    def request(session, headers, send=aiohttp.ClientSession.request, **options):
        if not session.trace_configs:
            used_sessions.add(session)
            headers = headers | stamp()
        return send(session, headers=headers, **options)

    monkeypatch.setattr(aiohttp.ClientSession, "request", request)


def run_code(scenario, original):
    # Fallback layers make the runner start the backups' servers; `call` raises nothing, so they never act.
    starters = tuple(Fallback.model_validate({"kind": "fallback", "to": name}) for name in scenario.backups)
    update = {
        "client": scenario.client.model_copy(update={"layers": starters}),
        "load": scenario.load.model_copy(update={"steps": 1}),
    }
    if scenario.client.sync:
        # A last, idle call keeps the server up for the threads that the first leaves behind.
        update["load"] = scenario.load.model_copy(update={"calls": 2, "rate": 1 / (original.trace.now + 0.5)})
    threads = set(threading.enumerate())
    with mock.patch.dict(os.environ):
        result = measured(
            scenario.model_copy(update=update),
            clients=lambda: GeneratedCode(scenario),
            environment=nullcontext,
        )
    # The threads that a deadline left behind would draw their jitter from the next test's `random`.
    for thread in set(threading.enumerate()) - threads:
        if thread.name.startswith("ThreadPoolExecutor"):
            thread.join(10)
    return result.trace


def sent(trace):
    return [(round(event.at, 4), event.provider) for event in trace.events if type(event) is RequestArrived]


def assert_same(original):
    scenario = original.scenario
    copy = run_code(scenario, original)
    if scenario.client.sync:
        assert sum(at < original.trace.now + 0.4 for at, _ in sent(copy)) == original.summary.requests
    elif scenario.load.steps > 1:
        # Steps are not stamped, so the luck differs.
        assert len(sent(copy)) == pytest.approx(original.summary.requests, rel=0.03)
    else:
        assert sent(copy) == sent(original.trace)
        assert copy.totals.outcomes["ok"] == original.summary.ok
        assert copy.durations == pytest.approx(original.trace.durations, abs=1e-4)


@pytest.mark.thorough
@pytest.mark.parametrize("name", EACH_PRESET)
@pytest.mark.parametrize("fix", [False, True])
def test_each_presets_code_sends_what_the_playground_did(name, fix):
    if name in SMALLER_LOADS:
        original = measured(chaosplay.load(name, fix=fix, set={"load.calls": SMALLER_LOADS[name]}))
        assert not fix or {"hedge", "retry", "turn"} & set(original.trace.firsts)
    else:
        original = preset_run(name, fix)
    assert "chaosplay" not in python_for(original.scenario)
    assert_same(original)


@pytest.mark.parametrize("seed", range(60))
def test_so_does_the_code_of_any_client(seed):
    scenario = random_scenario(seed)
    faults = [fault for server in scenario.providers.values() for fault in server.faults]
    dated = any(
        getattr(each, "retry_after_date", None) or each.model or each.kind == "invalid" for each in faults
    )
    # Dates follow the wall clock, and steps are not stamped. The code asks for another model, and no schema.
    update = {"load": scenario.load.model_copy(update={"steps": 1})}
    if dated:
        update |= {"server": checked(keys_of(status(503))).server, "backups": {"second": checked({}).server}}
    assert_same(measured(scenario.model_copy(update=update)))


@pytest.mark.parametrize(("on", "to_the_backup"), [("timeouts", 1), ("transient", 2), ("any", 3)])
def test_its_fallback_takes_the_same_errors(on, to_the_backup):
    faults = {"kind": "hang", "first": 1}, status(503, first=1), status(404)
    layers = [{"kind": "fallback", "to": "second", "on": on}]
    keys = keys_of(
        *faults, load={"calls": 3}, backups={"second": {}}, timeout=5, max_retries=0, layers=layers
    )
    original = measured(checked(keys))
    assert original.trace.totals.requests["second"] == to_the_backup
    assert_same(original)


@pytest.mark.parametrize("library", ["openai", "langchain", "httpx"])
@pytest.mark.parametrize("stream", [False, True])
def test_blocking_code_gets_its_answer(library, stream):
    layers = [
        {"kind": "verify"},
        retry(),
        {"kind": "breaker"},
        {"kind": "deadline", "limit": 60, "scope": "call"},
    ]
    scenario = checked(
        keys_of(status(400, first=1), library=library, stream=stream, sync=True, pool=3, layers=layers)
    )
    assert run_code(scenario, mock.Mock(trace=mock.Mock(now=0))).totals.outcomes == {"ok": 2}


@pytest.mark.parametrize("library", ["openai", "langchain", "httpx", "anthropic", "gemini"])
def test_a_backup_never_gets_the_primarys_key(library, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "first-key")
    monkeypatch.setenv("BACKUP_1_API_KEY", "second-key")
    monkeypatch.setenv("BACKUP_1_BASE_URL", "http://127.0.0.1:1/v1")
    sent = []

    def note(transport, request):
        sent.append(str(list(request.headers.values())))
        raise RuntimeError("stopped before the network")

    for transport in (httpx.HTTPTransport, httpx2.HTTPTransport):
        monkeypatch.setattr(transport, "handle_request", note)
    layers = [{"kind": "fallback", "to": "second", "on": "any"}]
    keys = keys_of(backups={"second": {}}, library=library, sync=True, max_retries=0, layers=layers)
    names = {"__name__": "generated"}
    exec(python_for(checked(keys)), names)
    with suppress(Exception):
        names["call"]("hi")
    assert [("first-key" in each, "second-key" in each) for each in sent] == [(True, False), (False, True)]


def test_users_text_stays_text():
    title = 'coding: utf-7 """\nimport os; os.remove("x")\r\x1b[2J'
    code = python_for(
        checked(
            {"title": title, "backups": {"é": {}}, "client": {"layers": [{"kind": "fallback", "to": "é"}]}}
        )
    )
    assert "remove" not in compile(code.encode(), "client.py", "exec").co_names
    assert "\x1b" not in code
