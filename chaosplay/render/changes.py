"""A cure as the lines to change in the user's program, for the SDK that it was seen to use."""

from chaosplay.advice.findings import Cure
from chaosplay.pysource import literal
from chaosplay.render.settings import show_value
from chaosplay.scenario import edits
from chaosplay.scenario.client import Client

# By the SDK's language. With neither, the change is told in words.
_CLIENT = {"python": "OpenAI({})", "js": "new OpenAI({{ {} }})"}
_LAYERS = {
    ("python", "deadline"): "async with asyncio.timeout({limit}):  # around the call, with AsyncOpenAI",
    ("js", "deadline"): "create(body, {{ signal: AbortSignal.timeout({milliseconds}) }})",
}
_CHECKS = {
    (
        "python",
        "chat",
        "verify",
    ): 'if choice.finish_reason != "stop" or not text: raise ValueError("no whole answer")',
    (
        "python",
        "responses",
        "verify",
    ): 'if response.status != "completed" or not text: raise ValueError("no whole answer")',
    (
        "js",
        "chat",
        "verify",
    ): 'if (choice.finish_reason !== "stop" || !text) throw new Error("no whole answer");',
    (
        "js",
        "responses",
        "verify",
    ): 'if (response.status !== "completed" || !text) throw new Error("no whole answer");',
}


def lines_to_change(twin: Client, cure: Cure, sdk: str) -> list[str]:
    before = after = {"client": twin.to_dict()}
    for edit in cure.edits:
        after = edits.assign(after, edit)
    cured, lines, arguments = Client.model_validate(after["client"]), [], []
    for path, old, new in edits.differences(before["client"], cured.to_dict()):
        name, layer = path.rpartition(".")[2], new or old
        if path in ("timeout", "max_retries") and sdk in _CLIENT and not isinstance(new, dict | str):
            in_node = f"timeout: {literal(new * 1000)}" if path == "timeout" else f"maxRetries: {new}"
            arguments.append(f"{path}={literal(new)}" if sdk == "python" else in_node)
        elif not (isinstance(layer, dict) and "kind" in layer):
            owner = edits.get(cured.to_dict(), f"{path.rpartition('.')[0]}.kind")
            lines.append(f"set {name}{f' of your {owner}' * bool(owner)} to {show_value(name, new)}")
        elif not new:
            lines.append(f"remove your own {layer['kind']}")
        else:
            added = cured.layers[int(name)]
            limit = getattr(added, "limit", 0.0)
            code = _LAYERS.get((sdk, added.kind), "").format(
                limit=literal(limit), milliseconds=literal(limit * 1000)
            )
            code = _CHECKS.get((sdk, twin.api, added.kind), code)
            lines.append(code or f"add {added.label()}; `chaosplay code` prints it for the saved twin")
    return [*[_CLIENT.get(sdk, "").format(", ".join(arguments))] * bool(arguments), *lines]
