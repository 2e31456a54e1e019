"""A library, a layer or a dialect is one unit, registered once. These tests fail if a part is left out."""

import ast
import asyncio
import json
import re
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from chaosplay.core.keys import values
from chaosplay.core.keys.table import key
from chaosplay.core.reply_script import PLACEHOLDER_KEY, Refusal
from chaosplay.engine.clients import registry
from chaosplay.engine.clients.registry import settings_of
from chaosplay.programs.environment import pointed_at
from chaosplay.provider.http import DIALECTS
from chaosplay.render.code.program import python_for
from chaosplay.scenario.document import Document, checked
from chaosplay.scenario.faults import FAULTS
from chaosplay.scenario.layers import LAYERS
from chaosplay.scenario.layers.layer import Layer, Stateless
from chaosplay.scenario.libraries import LIBRARIES
from chaosplay.scenario.libraries.retriers import RETRIERS
from chaosplay.scenario.libraries.vendors import VENDORS
from chaosplay.ui.widgets.knob_rows import knobs_for
from tests.support.random_scenarios import random_scenario
from tests.support.scenarios import HANG, ROOT, play, retry

SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in (ROOT / "chaosplay").rglob("*.py")
}


def test_no_files_import_each_other_even_for_types():
    def imported(tree):
        for node in (each for each in ast.walk(tree) if isinstance(each, ast.ImportFrom)):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in SOURCES else node.module

    TopologicalSorter({name: set(imported(tree)) for name, tree in SOURCES.items()}).prepare()


def asks_what_something_is(node):
    layers = {kind.__name__ for kind in LAYERS.values()}
    if isinstance(node, ast.Compare):
        sides = [node.left, *node.comparators]
        words = {each.value for side in sides for each in ast.walk(side) if isinstance(each, ast.Constant)}
        subjects = {ast.unparse(side).rpartition(".")[2].strip("_") for side in sides}
        return bool(subjects & {"library", "kind", "via"} and words & {*LIBRARIES, *LAYERS, *RETRIERS})
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
        return any(getattr(each, "id", None) in layers for each in ast.walk(node.args[1]))
    return isinstance(node, ast.MatchClass) and ast.unparse(node.cls) in layers


@pytest.mark.thorough
def test_nothing_branches_on_a_librarys_name_or_a_layers_type():
    for line in (
        'client.library == "httpx"',
        "isinstance(layer, Retry | Verify)",
        'layer.kind in ("retry",)',
    ):
        assert any(map(asks_what_something_is, ast.walk(ast.parse(line))))
    places = [
        (name, node.lineno)
        for name, tree in SOURCES.items()
        for node in ast.walk(tree)
        if asks_what_something_is(node)
    ]
    assert places == []


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_has_a_real_client_a_template_and_true_defaults(library):
    assert play(library=library).summary.ok == 1
    compile(python_for(checked({"client": {"library": library}})), "client.py", "exec")
    untouched, *_ = registry.load(library)[0].samples().values()
    usual = checked({"client": {"library": library}}).client.effective
    # No object shows its timeout for an open stream.
    assert settings_of(untouched).effective._replace(stream_timeout=usual.stream_timeout) == usual


def test_the_differential_test_meets_every_library_layer_and_fault():
    scenarios = [random_scenario(seed) for seed in range(200)]
    assert {each.client.library for each in scenarios} == set(LIBRARIES)
    assert {layer.kind for each in scenarios for layer in each.client.layers} == set(LAYERS)
    assert {fault.kind for each in scenarios for fault in each.server.faults} == set(FAULTS)


class Pause(Stateless):
    """Waits before each try."""

    length: float = key(values.duration, "How long.", default=2.0)

    def label(self):
        return "a pause"

    def wrap(self, inner, around):
        async def call(step):
            await asyncio.sleep(self.length)
            return await inner(step)

        return call

    def worst_case(self, inner, assumed):
        return inner.plus(0, self.length)

    def write(self, source, function):
        module, sleep = ("time", "time.sleep") if source.blocking else ("asyncio", "await asyncio.sleep")
        source.add(f"{function.head}\n    {sleep}({self.length})\n    return {function.inner}", module)


def test_a_new_layer_is_one_class_and_one_registration(monkeypatch):
    monkeypatch.setitem(LAYERS, "pause", Pause)
    result = play(HANG, timeout=5, max_retries=0, layers=[{"kind": "pause"}, retry(retries=1)])
    assert (result.summary.max, result.worst_case.timeouts) == (14, 14)
    assert "asyncio.sleep(2.0)" in python_for(result.scenario)
    assert "pause" in [
        knob.label for knob in knobs_for(Document.of(result.scenario.to_dict()), everything=True)
    ]


@pytest.mark.parametrize("part", ["label", "wrap", "worst_case", "write"])
def test_a_layer_that_leaves_a_part_out_cannot_be_made(part):
    parts = {name: vars(Pause)[name] for name in Layer.__abstractmethods__ - {part}}
    with pytest.raises(TypeError, match=part):
        type("Partial", (Layer,), {"__module__": __name__, **parts})(kind="partial")


def test_every_dialect_has_its_vendors_rules_and_variables():
    assert [dialect.name for dialect in DIALECTS] == list(VENDORS)
    for dialect, vendor in zip(DIALECTS, VENDORS.values(), strict=True):
        key, url = map(dialect.environment("http://a").get, vendor.variables)
        assert (key, url) == (PLACEHOLDER_KEY, f"http://a{vendor.base_path}")
        assert dialect.route(dialect.paths[0]).api.startswith(vendor.apis[0])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_routes_its_paths_and_points_a_program_at_us(dialect):
    assert all(map(dialect.route, dialect.paths)) and json.loads(dialect.error(Refusal(500)))
    variables = dialect.environment("http://127.0.0.1:1")
    assert (
        variables.items() <= pointed_at("http://127.0.0.1:1").items()
        and PLACEHOLDER_KEY in variables.values()
    )


WITHOUT_POSIX = """
import importlib, os, select, signal, socket, sys

sys.platform = "win32"
sys.modules.update(dict.fromkeys("fcntl grp pty pwd resource termios tty".split()))
for module, names in (
    (os, "fork getpgid getsid killpg setsid sched_getaffinity waitid WNOHANG O_NONBLOCK register_at_fork"),
    (signal, "SIGHUP SIGKILL SIGQUIT SIGCHLD SIGPIPE SIGALRM"),
    (select, "poll epoll"),
    (socket, "AF_UNIX MSG_DONTWAIT"),
):
    for name in names.split():
        vars(module).pop(name, None)
for name in sys.argv[1:]:
    importlib.import_module(name)
"""


@pytest.mark.thorough
def test_nothing_needs_posix_in_order_to_be_imported():
    # The libraries choose their parts by the platform, so they are loaded before it is disguised.
    names = [name for name in SOURCES if not (".shim." in name or name.endswith("__main__"))]
    outside = {
        ast.unparse(node)
        for name in names
        for node in SOURCES[name].body
        if isinstance(node, ast.Import | ast.ImportFrom) and "chaosplay" not in ast.unparse(node)
    }
    assert not re.search(r"\b(fcntl|grp|pty|pwd|resource|termios|tty)\b", " ".join(outside))
    subprocess.run([sys.executable, "-c", "\n".join([*sorted(outside), WITHOUT_POSIX]), *names], check=True)


def asks_what_the_subject_was(node):
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "isinstance":
        return ast.unparse(node.args[0]).endswith("subject")
    is_a_result = isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("result")
    return is_a_result and node.attr in ("program", "inferred")


def test_analysis_and_rendering_read_facts_and_never_ask_what_the_subject_was():
    assert any(map(asks_what_the_subject_was, ast.walk(ast.parse("case.result.program"))))
    asking = [
        name
        for name, tree in SOURCES.items()
        if name.startswith(("chaosplay.analysis", "chaosplay.render", "chaosplay.ui", "chaosplay.talks"))
        for node in ast.walk(tree)
        if asks_what_the_subject_was(node)
    ]
    # Only a program has source to patch.
    assert asking == ["chaosplay.analysis.patches.mending"]
