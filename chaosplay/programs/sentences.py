"""What we tell the user about a program's run, apart from its calls."""

import sys
from collections.abc import Sequence

from chaosplay.core.text import listed, seconds
from chaosplay.programs.environment import credentials_withheld
from chaosplay.programs.healthy import HOW_TO_SCRIPT
from chaosplay.programs.observed import HealthyRun
from chaosplay.programs.program import Program

CHECK_FOR_REAL = "Check with --clock real."
MORE_TIME = "If it is slow to start, give it longer with --start-timeout."
NATIVE_CLOCKS = {
    "uvloop": (
        "uvloop keeps the real clock, so its waits are not skipped and its timers may disagree with Python's."
    ),
    "litellm.router": (
        "LiteLLM's Router keeps the real clock for its cooldowns, so they outlast skipped time."
    ),
    "grpc": (
        "gRPC keeps the real clock, and its waits cannot be seen, so a timeout around one may fire early."
    ),
}


def no_shim(program: Program, wanted_to_skip: bool) -> str:
    clock = ", so it ran on the real clock" if wanted_to_skip else ""
    if program.isolate:
        reach = "It is kept on loopback only if it obeys HTTPS_PROXY."
    else:
        reach = "Nothing kept it from a real provider."
    if sys.platform == "win32":
        why = "They do not work on Windows."
    else:
        why = "They load only into Node, or Python 3.9 or later, that keeps the environment it is given."
    return f"It did not load chaosplay's hooks{clock}. {why} {reach}"


def refusal(hosts: Sequence[str], is_isolated: bool = False) -> str:
    advice = "Take the base URL from OPENAI_BASE_URL or the like, not from the code."
    if is_isolated:
        advice = "--isolate allows only loopback. A provider's base URL is in OPENAI_BASE_URL and the like."
    return f"It tried to reach {listed(hosts)}, and was refused. {advice}"


def not_served(routes: Sequence[str]) -> str:
    return f"It asked for {listed(routes)}, which chaosplay does not serve."


def files_written(files: Sequence[str]) -> str:
    return f"Its healthy run wrote {listed(files)}. With --isolate, each run gets a throwaway copy."


def servers_used(servers: Sequence[str], has_skipped: bool) -> str:
    used = f"It also used {listed(servers, 10)}. What it did there really happened"
    if has_skipped:
        return f"{used}. No time was skipped there, so a cached entry, say, lasts too long."
    return f"{used}."


def wrong_skip(servers: Sequence[str]) -> str:
    return (
        f"Time was skipped while it may have been waiting for {listed(servers)}, "
        f"so a timeout may have fired early. {CHECK_FOR_REAL}"
    )


def slow_start(program: Program) -> str:
    return f"It had sent no request after {seconds(program.time_to_start)}, and was ended. {MORE_TIME}"


def credentials_it_lacked(program: Program) -> str:
    if names := credentials_withheld(program.env):
        return f"It ran without your {listed(names)}; --env NAME passes one on."
    return ""


def healthy_failure(program: Program, healthy: HealthyRun) -> str:
    cause = not_served(healthy.unserved) if healthy.unserved else HOW_TO_SCRIPT
    failure = f"Even against a healthy provider it failed: {healthy.failure.rstrip('.')}."
    return " ".join(filter(None, [failure, credentials_it_lacked(program), cause]))


def unusable(program: Program, healthy: HealthyRun, has_raised: bool) -> str:
    """Says that the healthy call sent no request, or that a function failed in it, for no known cause."""
    if program.function and healthy.failure:
        raised = "raised " if has_raised else ""
        said = f"called with the base URL of a healthy server, it {raised}"
        said += healthy.failure.removeprefix("it ")
    elif program.url and healthy.failure:
        said = f"the service refused the call, or failed, before it asked a model: {healthy.failure}"
    else:
        said = "it sent no request to the base URL that it was given, "
        said += "which is also in OPENAI_BASE_URL and the like."
        if healthy.failure:
            said += f" It ended with {healthy.failure}"
        elif not program.isolate:
            return f"{said} If it answered from a cache, use --isolate, or turn the cache off."
    lacked = credentials_it_lacked(program)
    return f"{said.rstrip('.')}. {lacked}" if lacked else said


def why_no_request(program: Program, healthy: HealthyRun, error: str | None, servers: Sequence[str]) -> str:
    """Says what is likely, where a program that once sent requests now sends none, and what to do."""
    if program.isolate:
        where = listed(servers) if servers else "a place outside its folders"
        return f"It sent no request. It may have a cache or a lock in {where}. Turn that off, as with --env."
    if error:
        return (
            f"It sent no request, and ended with {error.rstrip('.')}. Another copy may have held a lock, "
            "or an earlier run left something behind. Use --isolate, or --jobs 1 in an audit."
        )
    places = [*healthy.files[:2], *servers[:2]]
    if program.form != "command":
        places.append("its memory")
    cache = f"a cache, probably in {' or '.join(places)}" if places else "a cache"
    return f"It sent no request, so the answer came from {cache}. Use --isolate, or turn the cache off."
