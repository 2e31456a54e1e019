"""Our own layers and tenacity, as plain Python. Each is a function that calls the one inside it."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping

from chaosplay.scenario.layers import Breaker, Deadline, Fallback, Layer, Retry, Verify
from chaosplay.scenario.schema import Scenario
from chaosplay.steps import QUOTA_CODES

_BREAKER = """
class BreakerOpenError(Exception):
    pass


class Breaker:
    def __init__(self, threshold, cooldown, probes):
        self.threshold, self.cooldown, self.max_probes = threshold, cooldown, probes
        self.opened_at = None
        self.failures = self.probes = 0
        self.era = 0  # a result from before the last opening or closing is ignored

    async def call(self, function, *args):
        era, probe = self.era, self.opened_at is not None
        if probe and (now() < self.opened_at + self.cooldown or self.probes >= self.max_probes):
            raise BreakerOpenError("The breaker is open, so nothing was sent.")
        self.probes += probe
        try:
            result = await function(*args)
        except Exception:
            if era == self.era:
                self.failures += 1
                if probe or self.failures >= self.threshold:
                    self.switch(opened_at=now())
            raise
        finally:
            if era == self.era:
                self.probes -= probe
        if era == self.era:
            self.failures = 0
            if probe:
                self.switch(opened_at=None)
        return result

    def switch(self, opened_at):
        self.opened_at, self.failures, self.probes, self.era = opened_at, 0, 0, self.era + 1
"""

_TRANSIENT = f'''
def is_transient(error):
    """False for what no retry cures: most 4xx, an empty account, an open breaker."""
    if not isinstance(error, Exception) or type(error).__name__ == "BreakerOpenError":
        return False
    status = getattr(getattr(error, "response", None), "status_code", 0)
    if 400 <= status < 500 and status not in (408, 409, 429):
        return False
    text = f"{{error}} {{getattr(error, 'body', '')}} {{error.response.text if status >= 400 else ''}}"
    return not any(code in text for code in {json.dumps(QUOTA_CODES)})
'''

_BUDGET = '''
class RetryBudget:
    """A bucket of 10 retries that all calls share. Each call adds a fraction of one."""

    def __init__(self, share):
        self.share, self.retries = share, 10.0

    def deposit(self, state):
        if state.attempt_number == 1:
            self.retries = min(10.0, round(self.retries + self.share, 9))

    def is_spent(self, state):
        if self.retries < 1:
            return True
        self.retries -= 1
        return False
'''


def literal(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value) if isinstance(value, str) else repr(value)


def literals(**options: object) -> dict[str, str]:
    return {name: literal(value) for name, value in options.items() if value is not None}


def invocation(function: str, options: Mapping[str, str]) -> str:
    arguments = [f"{name}={value}" for name, value in options.items()]
    line = f"{function}({', '.join(arguments)})"
    return (
        line if len(line) <= 76 else function + "(\n" + "".join(f"    {each},\n" for each in arguments) + ")"
    )


def blocks(scenario: Scenario, backups: Mapping[str, str]) -> list[str]:
    """`backups` names the function that asks each backup."""
    client = scenario.client
    now = "time.monotonic()" if client.sync else "asyncio.get_running_loop().time()"
    shared_deadline = any(deadline.scope == "call" for deadline in client.deadlines)
    arguments = "prompt, began" if shared_deadline else "prompt"
    found: list[str] = []
    inner, used = "ask_model(prompt)", Counter[str]()
    for layer in client.layers[len(client.langchain_layers) :]:
        used[layer.kind] += 1
        name = f"with_{layer.kind}" + (f"_{used[layer.kind]}" if used[layer.kind] > 1 else "")
        for block in _layer(layer, f"async def {name}({arguments}):", name, inner, client.sync, backups):
            if block not in found:
                found.append(block)
        inner = f"{name}({arguments})"
    lines = ["began = now()"] if shared_deadline else []
    if scenario.load.steps == 1:
        lines.append(f"return await {inner}")
    else:
        lines += [f"for step in range({scenario.load.steps}):", f"    answer = await {inner}"]
        lines += ["    if answer.degraded and not answer.text:", "        break", "return answer"]
    found.append("async def call(prompt):\n" + "\n".join(f"    {line}" for line in lines))
    clock = [f"def now():\n    return {now}"] if any("now()" in block for block in found) else []
    return clock + found


def _layer(
    layer: Layer, head: str, name: str, inner: str, sync: bool, backups: Mapping[str, str]
) -> Iterator[str]:
    function, _, arguments = inner.removesuffix(")").partition("(")
    match layer:
        case Retry():
            yield from _tenacity(layer, name, f"{head}\n    return await {inner}")
        case Breaker():
            yield _BREAKER
            yield invocation(
                "breaker = Breaker",
                literals(threshold=layer.threshold, cooldown=layer.cooldown, probes=layer.probes),
            )
            yield f"{head}\n    return await breaker.call({function}, {arguments})"
        case Deadline():
            left = literal(layer.limit)
            if layer.scope == "call":
                head += f"\n    left = began + {left} - now()\n    if left <= 0:\n        raise TimeoutError"
                left = "left"
            if sync:
                yield (
                    f"{head}\n    # The caller stops waiting, but the thread and its retries go on.\n"
                    f"    pool = ThreadPoolExecutor(1)\n    future = pool.submit({function}, {arguments})\n"
                    f"    pool.shutdown(wait=False)\n    return future.result(timeout={left})"
                )
            else:
                yield f"{head}\n    async with asyncio.timeout({left}):\n        return await {inner}"
        case Fallback():
            attempt = f"{head}\n    try:\n        return await {inner}\n    except Exception as error:\n"
            if layer.to:
                yield (
                    f"{attempt}        answer = await {backups[layer.to]}(prompt)\n"
                    '        return answer._replace(degraded=f"a backup, after {type(error).__name__}")'
                )
            else:
                yield (
                    attempt
                    + '        return Answer("", False, degraded=f"gave up after {type(error).__name__}")'
                )
        case Verify():
            yield (
                f"{head}\n    answer = await {inner}\n    if not (answer.text and answer.finished):\n"
                '        raise ValueError("No content, or no finish reason.")\n    return answer'
            )
        case _:
            raise NotImplementedError(layer.kind)


def _tenacity(layer: Retry, name: str, function: str) -> Iterator[str]:
    options = {"stop": f"tenacity.stop_after_attempt({layer.retries + 1})"}
    if layer.delay is not None:
        wait = "tenacity.wait_random_exponential" if layer.jitter else "tenacity.wait_exponential"
        shape = literals(multiplier=layer.delay, exp_base=layer.factor, max=layer.max_delay)
        options["wait"] = f"{wait}({', '.join(map('='.join, shape.items()))})"
    if layer.on == "transient":
        yield _TRANSIENT
        options["retry"] = "tenacity.retry_if_exception(is_transient)"
    if layer.budget is not None:
        budget = name.replace("with_retry", "budget")
        yield _BUDGET
        yield f"{budget} = RetryBudget({literal(layer.budget)})"
        options |= {
            "stop": f"tenacity.stop_any({options['stop']}, {budget}.is_spent)",
            "before": f"{budget}.deposit",
        }
    yield invocation("@tenacity.retry", {**options, "reraise": "True"}) + "\n" + function
