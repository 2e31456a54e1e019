"""What the shim shows of a program from inside: its sites, and who sends a request again."""

import json
import sys
from pathlib import Path

import pytest

from chaosplay.programs.event_stream import SSE, read_stream
from chaosplay.programs.origins import Place
from chaosplay.programs.program import Program
from chaosplay.programs.sites import places_by_stack
from chaosplay.results.saved import load_run, run_to_dict, to_json
from tests.support.programs import NODE, needs_node, needs_nodes_openai, pythons, run_of, script
from tests.support.scenarios import HANG, status
from tests.support.shell import invoke, posix_only

pytestmark = posix_only


def line_of(words, file="app.py"):
    (number,) = [at for at, line in enumerate(Path(file).read_text().splitlines(), 1) if words in line]
    return f"{file}:{number}"


@pytest.mark.parametrize(
    ("stacks", "names"),
    [
        (["1 9"], [9]),
        (["1 9", "2 9"], [1, 2]),
        (["1 5 9", "2 5 9"], [1, 2]),
        (["1 8", "1 9", "2 8", "2 9"], [8, 9, 8, 9]),
        (["1 5 9", "2 5 9", "3 9"], [1, 2, 3]),
    ],
    ids=["alone", "a helper", "two helpers", "one caller of two", "callers of a caller"],
)
def test_a_site_is_the_innermost_line_that_leads_to_it_alone(stacks, names):
    stacks = [tuple(Place("a.py", int(line)) for line in each.split()) for each in stacks]
    assert [places_by_stack(stacks)[each].line for each in stacks] == names


LAYERS = """
    import asyncio, openai, tenacity
    client = openai.AsyncOpenAI(timeout=20)  # built

    @tenacity.retry(stop=tenacity.stop_after_attempt(2), reraise=True)
    async def chat(secret_argument):
        reply = await client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}])
        return reply.choices[0].message.content

    async def main():
        await chat("my-prompt")  # first
        for _ in range(2):
            try: return print(await asyncio.wait_for(chat("my-prompt"), 900))  # second
            except openai.APIError: pass
        sys.exit(1)

    asyncio.run(main())
"""


@pytest.mark.thorough
def test_a_fault_is_aimed_at_a_line_and_each_retrier_is_named_across_tasks():
    program = script(LAYERS)
    result = run_of(program, status(503, site=line_of("# second")))
    first, second = result.facts.sites
    assert (str(first.place), str(second.place)) == (line_of("# first"), line_of("# second"))
    assert (str(second.built), second.timeout, second.library) == (line_of("# built"), 20, "openai")
    assert [(each.by, each.tries) for each in second.retriers] == [("you", 2), ("tenacity", 2), ("openai", 3)]
    assert [each.site for each in result.calls[0].attempts] == [1] + [2] * 12
    assert result.calls[0].backoffs[5].by == f"your loop at {line_of('# second')}"

    saved = to_json(run_to_dict(result, []))
    assert "my-prompt" not in saved
    assert "secret_argument" not in saved
    Path("run.json").write_text(saved)
    assert load_run(Path("run.json")).facts.sites == result.facts.sites


WAYS = """
    import asyncio, concurrent.futures, contextvars, functools, threading
    pool = concurrent.futures.ThreadPoolExecutor(1)
    pool.submit(len, "").result()
    pool.submit(ask).result()  # a pool
    thread = threading.Thread(target=ask)
    thread.start()  # a thread
    thread.join()

    async def main():
        await asyncio.to_thread(ask)  # to_thread
        await asyncio.create_task(blocking())
    async def blocking():
        print(ask())  # a task
    asyncio.run(main())
"""


@pytest.mark.parametrize("python", pythons())
def test_a_site_is_known_across_threads_with_no_library_that_we_know(python):
    sites = run_of(script(WAYS, python=python)).facts.sites
    places = [line_of(each) for each in ("# a pool", "# a thread", "# to_thread", "# a task")]
    assert [str(site.place) for site in sites] == places
    assert [site.blocks_a_loop for site in sites] == [False, False, False, True]
    assert {site.timeout for site in sites} == {600}


def installed_tool(code):
    package = Path("lib/site-packages/tool")
    package.mkdir(parents=True)
    script(code, name=str(package / "__init__.py"))
    Path("tool").write_text("import sys\nfrom tool import main\nif True:\n    sys.exit(main())\n")
    return Program((sys.executable, "tool"), env=(f"PYTHONPATH={package.parent.absolute()}",))


def test_an_installed_tool_has_its_own_lines():
    (site,) = run_of(installed_tool("def main():\n    print(ask())")).facts.sites
    assert (site.place.file, site.place.function, site.is_installed) == ("tool/__init__.py", "ask", True)


@pytest.mark.parametrize(("code", "is_named"), [("", False), ("litellm.router.Router()", True)])
def test_litellms_router_is_named_only_if_the_program_builds_one(code, is_named):
    Path("litellm").mkdir()
    Path("litellm/router.py").write_text("class Router: pass")
    program = script(f"import litellm.router\n{code}\nask()\ntime.sleep(60)")
    assert any("Router" in each for each in run_of(program).cautions) == is_named


def test_with_no_stack_sites_are_told_apart_by_what_the_server_sees():
    code = script('ask(model="small"); print(ask(model="big"))')
    program = Program((sys.executable, "-c", Path(code.words[1]).read_text()))
    result = run_of(program, HANG | {"site": "chat big"}, horizon=100)
    assert [(site.name, site.place) for site in result.facts.sites] == [
        ("chat small", None),
        ("chat big", None),
    ]
    assert [each.met for each in result.calls[0].attempts] == ["healthy", 0]


def test_a_fallback_belongs_to_the_site_that_it_stands_in_for():
    program = script("""
        ask(model="small")
        try: print(ask())  # primary
        except OSError: print(ask(model="spare"))  # fallback
    """)
    result = run_of(program, status(503, site=line_of("# primary")))
    assert [(each.site, each.status) for each in result.calls[0].attempts] == [(1, 200), (2, 503), (2, 503)]
    assert str(result.facts.sites[1].fallback.place) == line_of("# fallback")


def test_a_model_with_a_long_name_is_not_taken_for_its_own_fallback():
    model = "ft:gpt-4o-mini-2024-07-18:a-large-organisation:support-tickets:A1b2C3d4"
    result = run_of(script(f"print(ask(model={model!r}))"))
    assert not result.calls[0].turned_to_a_fallback
    assert [site.model for site in result.facts.sites] == [model]


@needs_nodes_openai
def test_node_has_sites_across_promises():
    Path("node_modules").symlink_to(NODE / "node_modules")
    Path("app.mjs").write_text("""
        import OpenAI from "openai";
        const small = new OpenAI({ timeout: 9000 });
        const big = new OpenAI({ maxRetries: 1 }); // built
        const ask = (client) => client.chat.completions.create({ model: "m", messages: [] });
        await ask(small);
        for (let tries = 0; tries < 2; tries++) {
          try { await ask(big); break; } catch {} // second
        }
    """)
    place = line_of("// second", "app.mjs")
    first, second = run_of(Program(("node", "app.mjs")), status(503, site=place)).facts.sites
    assert (first.timeout, second.timeout) == (9, 600)
    assert (str(second.place), str(second.built)) == (place, line_of("// built", "app.mjs"))
    assert [(each.by, each.tries) for each in second.retriers] == [("you", 2), ("openai", 2)]


GENERATORS = """
    async function* once() {
      const reply = await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", {
        method: "POST", body: JSON.stringify({ model: "m", messages: [] }),
      });
      yield await reply.text();
      if (!reply.ok) throw new Error("failed");
    }
    async function* retrying() {
      for (let tries = 0; tries < 3; tries++) {
        yield "trying";
        try { return yield* once(); } catch {} // the loop
      }
    }
    for await (const text of retrying()) console.log(text);
"""


@needs_node
def test_a_loop_in_an_async_generator_is_the_retrier_and_not_its_reader():
    Path("app.mjs").write_text(GENERATORS)
    (site,) = run_of(Program(("node", "app.mjs")), status(503)).facts.sites
    assert [(str(each.place), each.tries) for each in site.retriers] == [
        (line_of("// the loop", "app.mjs"), 3)
    ]


SERVICE = """
    import http.server

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != "Bearer letmein-please":
                return self.send_error(401)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            try:
                # Every call sends the same body, and the first to come sends last.
                time.sleep(10 - int(self.path[1:]))
                for word in ask().split(" "):
                    event = json.dumps({"type": "word", "text": word + " "})
                    self.wfile.write(f"data: {event}\\n\\n".encode())
            except OSError:
                self.wfile.write(b"event: error\\ndata: no model\\n\\n")

    http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def test_a_services_requests_are_traced_to_their_calls_and_its_stream_is_read():
    headers = ("Authorization: Bearer letmein-please",)
    program = script(SERVICE, url="http://127.0.0.1:{port}/{call}", headers=headers, env=("PORT={port}",))
    result = run_of(program, status(503, first=1), load={"calls": 3, "concurrency": 3})
    assert [(call.outcome, call.error) for call in result.calls] == [("ok", None)] * 2 + [
        ("error", "an error event")
    ]
    assert not result.facts.calls_were_matched
    assert "letmein-please" not in json.dumps(run_to_dict(result, []))


def test_a_driver_makes_each_call_of_a_service():
    script(
        """
        request = urllib.request.Request(f"http://127.0.0.1:{sys.argv[1]}/{sys.argv[2]}")
        request.add_header("Authorization", "Bearer letmein-please")
        body = urllib.request.urlopen(request).read().decode()
        if "event: error" in body: sys.exit(1)
        print("".join(json.loads(line[6:])["text"] for line in body.splitlines() if line))
        """,
        name="drive.py",
    )
    drive = f"{sys.executable} drive.py {{port}} {{call}}"
    program = script(SERVICE, url="http://127.0.0.1:{port}/", drive=drive, env=("PORT={port}",))
    result = run_of(program, status(503, first=1), load={"calls": 2, "concurrency": 2})
    assert [(call.outcome, call.requests) for call in result.calls] == [("ok", 1), ("error", 1)]
    assert not result.facts.calls_were_matched


@pytest.mark.parametrize(
    ("body", "text", "error"),
    [
        ("data: Hel\n\ndata: lo\n\ndata: [DONE]\n\n", "Hello", None),
        (': ping\r\n\r\ndata: {"d":{"t":"a"}}\r\n\r\ndata: {"d":{"t":"b"}}\r\n\r\n', "ab", None),
        ('data: 4\n\ndata: 2\n\ndata: {"type":"error"}\n\n', "42", '{"type":"error"}'),
        ('data: {"text":"a","error":null}\n\n', "a", None),
    ],
)
def test_a_stream_is_joined_and_its_error_event_is_noticed(body, text, error):
    assert read_stream(body, SSE) == (text, error)


@pytest.mark.thorough
@needs_nodes_openai
def test_a_worst_case_counts_a_stall_that_the_timeout_does_not_end():
    Path("node_modules").symlink_to(NODE / "node_modules")
    Path("app.mjs").write_text(
        'import OpenAI from "openai";\nconst client = new OpenAI({ timeout: 10000, maxRetries: 0 });\n'
        'const reply = await client.chat.completions.create({ model: "m", messages: [], stream: true });\n'
        'for await (const chunk of reply) process.stdout.write(chunk.choices[0]?.delta.content ?? "");\n'
    )
    Path("s.toml").write_text('gate.worst_case = "60s"')
    report = json.loads(invoke("check", "s.toml", "--json", "--", "node", "app.mjs", status=1).stdout)
    # Node's fetch gives up on a body after 300 silent seconds.
    assert report["scenarios"][0]["checks"][0]["value"] == pytest.approx(300, abs=5)
