"""Seeded random scenarios over every fault, library and layer order.

Values come from short lists of round numbers, so that ties (a delay equal to a timeout, a deadline on
a retry) are common: that is where a model and a library are most likely to part.
"""

import random

from chaosplay.scenario.document import ScenarioError, checked
from chaosplay.scenario.faults import FAULTS
from chaosplay.scenario.faults.mid_reply import MidReply
from chaosplay.scenario.layers import LAYERS
from chaosplay.scenario.libraries import LIBRARIES
from chaosplay.scenario.libraries.vendors import REASONS

HEADERS = [
    {"Retry-After": value} for value in ("0", "1", "2.5", "120", "121", "-1", "soon", "inf", "nan", "1e999")
] + [
    {"retry-after-ms": "1500"},
    {"retry-after-ms": "0", "Retry-After": "3"},
    {"retry-after-ms": "-5", "Retry-After": "3"},
    {"retry-after-ms": "x", "Retry-After": "3"},
    {"retry-after-ms": "inf", "Retry-After": "3"},
    {"retry-after-ms": "200000"},
    {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"},
    {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"},
    {"x-should-retry": "true"},
    {"x-should-retry": "false"},
    {"X-Should-Retry": "true", "Retry-After": "500"},
    {"Content-Type": "text/plain"},
]
CODES = ["insufficient_quota", "credit_balance_exhausted", "context_length_exceeded", "server_error", "odd"]
GATEWAYS = [{"idle": 1}, {"idle": 5, "status": 524}, {"total": 2}, {"idle": 2, "total": 5, "status": 408}]
SILENT_GATEWAYS = [each | {"status": "none"} for each in ({"idle": 0.5}, {"idle": 1}, {"total": 2})]
FILTERS = ["transient", "timeouts"]
DELAYS = [0, 0.1, 0.5, 1, 2, 5, 40, {"p50": 1, "p95": 6}, {"p50": 0.5, "p95": 1, "p99": 30}]


def some(dice, chance, **options):
    return {key: dice.choice(values) for key, values in options.items() if dice.random() < chance}


def fault(dice):
    kind = dice.choice([*FAULTS, *["status"] * 3, "stall", "hang"])
    keys = {"kind": kind, **some(dice, 0.3, first=[1, 2, 3, 5], probability=[0.3, 0.7])}
    keys |= some(dice, 0.15, until=[3, 5, 12], **{"from": [0.5, 1, 2]})
    keys |= some(
        dice, 0.05, skip=[1, 2], model=["chaos*", "other"], api=["chat", "responses", "messages", "gemini"]
    )
    if kind == "status":
        keys["status"] = dice.choice(
            [400, 401, 402, 403, 404, 408, 409, 422, 429, 429, 500, 502, 503, 504, 529]
        )
        keys |= some(dice, 0.15, delay=[0, 0.1, 3])
        keys |= some(dice, 0.35, headers=HEADERS, code=CODES, body=["html", "json"])
        keys |= some(dice, 0.08, retry_after_date=[2, 30, 120, 3600])
    elif kind == "error":
        keys |= {"reason": dice.choice(REASONS), **some(dice, 0.4, wait=[0.5, 3, 200])}
    elif kind == "refusal":
        keys |= some(dice, 0.5, blocks_prompt=[True])
    elif kind == "slow":
        keys["delay"] = dice.choice(DELAYS)
    elif kind == "think":
        keys |= {"duration": dice.choice([1, 4, 12]), **some(dice, 0.7, keepalive=[1, 2])}
    elif kind == "drip":
        keys |= {"interval": dice.choice([0.3, 1.5, 4]), **some(dice, 0.3, duration=[3.5, 14])}
    elif kind == "freeze":
        keys["until"] = dice.choice([3, 5, 12])
    elif issubclass(FAULTS[kind], MidReply):
        keys |= some(dice, 0.8, after=[0, 1, 3, 5, 9])
    if kind == "stall":
        keys |= some(dice, 0.6, duration=[0, 1, 2, 5, 130, 299], keepalive=[1, 2, 5])
    if kind == "inband_error":
        keys |= some(dice, 0.6, code=[*CODES, "rate_limit_exceeded", "overloaded_error"])
    return keys


def server(dice):
    keys = some(dice, 0.5, delay=DELAYS, chunks=[1, 3, 10], chunk_interval=[0.2, 1, 2])
    keys |= some(
        dice, 0.08, slots=[1, 2], queue=[0, 2], finish_abandoned=[False], rate_limit=["2/s", "3/min"]
    )
    keys |= some(dice, 0.1, token_limit=["500/s", "2000/s", "3000/min"], gateway=GATEWAYS)
    keys |= some(dice, 0.4, window=["fixed"], price=[{"input": 2, "output": 10}])
    return {**keys, "faults": [fault(dice) for _ in range(dice.choice([0, 1, 1, 1, 2, 3]))]}


def retry(dice, via):
    keys = {"kind": "retry", "via": via, **some(dice, 0.6, retries=[0, 1, 3], delay=[0, 0.5, 2])}
    keys |= some(dice, 0.3, factor=[1, 3], max_delay=[0, 1, 2.5], jitter=[True, False])
    if via == "middleware":
        keys |= some(dice, 0.6, on_failure=["error", "error", "continue"])
    if via == "tenacity":
        keys |= some(dice, 0.4, on=["transient", "transient", "timeouts"]) | some(
            dice, 0.15, budget=[0.1, 0.5]
        )
    return keys


def layer(dice):
    kind = dice.choice([*LAYERS, "retry", "deadline"])
    if kind == "retry":
        return retry(dice, "tenacity")
    if kind == "deadline":
        return {"kind": kind, "limit": dice.choice([1, 2, 5, 10, 30]), **some(dice, 0.3, scope=["call"])}
    if kind == "throttle":
        return {
            "kind": kind,
            **some(dice, 0.7, concurrency=[1, 2], rate=[0.5, 2, "3/min"]),
            **some(dice, 0.3, tokens=["2000/s"]),
        }
    if kind == "hedge":
        return {"kind": kind, "after": dice.choice([0.5, 1, 2, 5]), **some(dice, 0.3, budget=[0.1])}
    if kind == "breaker":
        return {"kind": kind, **some(dice, 0.7, threshold=[1, 2], cooldown=[1, 5], probes=[1, 2])}
    return {"kind": kind, **(some(dice, 0.7, to=["second"]) if kind == "fallback" else {})}


def client(dice, library):
    library = library or dice.choice([*LIBRARIES, "langchain"])
    keys = {"library": library, "api": dice.choice(["chat", "responses"]), "stream": dice.random() < 0.5}
    timeouts = [0.5, 1, 2, 5, 30, "none", {"read": 2}, {"connect": 1, "pool": 1}, [3, 5]]
    if LIBRARIES[library].vendor.shortest_timeout:
        timeouts = [9, 9.5, 10, 10, 12, 12, 30, "none"]
    keys |= some(dice, 0.75, timeout=timeouts, max_retries=[0, 1, 2, 3]) | some(dice, 0.08, pool=[1, 2])
    keys, layers = {name: value for name, value in keys.items() if name not in LIBRARIES[library].lacks}, []
    if library == "langchain":
        keys |= some(dice, 0.4, chunk_timeout=[1, 2, 5, "none"], require_finish_signal=[True, True, False])
        vias = dice.choices(["middleware", "with_retry"], k=dice.choice([0, 0, 1, 1, 1, 2]))
        layers = [retry(dice, via) for via in vias]
    return {**keys, "layers": layers + [layer(dice) for _ in range(dice.choice([0, 0, 1, 1, 2, 3]))]}


def crowded_pool(seed, library=None):
    """A random scenario whose calls queue for their connections, which few do by chance."""
    dice = random.Random(f"pool {seed}")
    library = library or dice.choice([name for name, each in LIBRARIES.items() if "pool" not in each.lacks])
    keys = random_scenario(seed, library).to_dict()
    keys["client"]["pool"] = dice.choice([1, 2])
    keys["load"] = {
        "calls": 6,
        "steps": dice.choice([1, 2]),
        **dice.choice([{"concurrency": 4}, {"rate": 2}]),
    }
    return checked(keys)


def fleet(seed, library=None):
    """A random scenario with a few replicas, each of which has state of its own and several calls."""
    dice = random.Random(f"fleet {seed}")
    keys = random_scenario(seed, library).to_dict()
    client = keys["client"]
    keys["load"] = {"calls": 7, "replicas": dice.choice([2, 3])}
    keys["load"] |= dice.choice([{"concurrency": 5}, {"rate": 2}, {"rate": 0.5}])
    if "pool" not in LIBRARIES[client["library"]].lacks:
        client |= some(dice, 0.3, pool=[1, 2])
    added = [
        dice.choice(
            [{"kind": "breaker", "threshold": 1, "cooldown": 3}, {"kind": "throttle", "concurrency": 1}]
        ),
        {"kind": "fallback", "on": dice.choice(FILTERS), **some(dice, 0.8, to=["second"])},
    ]
    kinds = {each["kind"] for each in client["layers"]}
    client["layers"] += [each for each in added if each["kind"] not in kinds]
    keys["server"] |= some(dice, 0.5, gateway=SILENT_GATEWAYS)
    return checked(keys)


def add_rarer_keys(dice, keys):
    """Gives some scenarios replicas, a gateway that tells nobody, or a fallback that picks its errors."""
    if keys["load"].get("calls"):
        keys["load"] |= some(dice, 0.3, replicas=[2, 3])
    keys["server"] |= some(dice, 0.06, gateway=SILENT_GATEWAYS)
    for each in keys["client"]["layers"]:
        if each["kind"] == "fallback":
            each |= some(dice, 0.4, on=FILTERS)


def random_scenario(seed, library=None):
    dice = random.Random(seed)
    while True:
        load = some(dice, 0.35, calls=[2, 3, 6], steps=[2, 3])
        load |= {"prompt_tokens": dice.choice([200, 1000]), "answer_tokens": dice.choice([100, 1500])}
        load |= dice.choice([{}, {}, {"concurrency": 3}, {"rate": 1}, {"rate": 0.5, "arrivals": "poisson"}])
        keys = {"server": server(dice), "backups": {"second": server(dice)}, "client": client(dice, library)}
        keys["load"] = load
        # With dice of their own, more such keys leave the rest of a seed's scenario as it is.
        add_rarer_keys(random.Random(f"rarer {seed}"), keys)
        try:
            scenario = checked({**keys, "seed": seed, "horizon": dice.choice([60, 300, 400])})
        except ScenarioError:
            continue
        if scenario.most_requests_per_call <= 60:
            return scenario
