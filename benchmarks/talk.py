"""The built-in talk in a pseudo-terminal, once its runs are recorded."""

from benchmarks.rows import Row, took
from benchmarks.screen import LEFT, OURS, RIGHT, terminal

# From the storm's question: each key, and text that only its slide shows.
THROUGH_THE_STORM = [
    (RIGHT, "①"),
    (RIGHT, "the provider freezes"),
    (RIGHT, "sets off"),
    (RIGHT, "is back"),
    (RIGHT, "1,400 failed"),
    (RIGHT, "The fix"),
    (RIGHT, "tip it over"),
    (RIGHT, "Answered:"),
    (LEFT, "times out"),
    (LEFT, "The fix"),
    (LEFT, "never ends"),
    (LEFT, "is back"),
    (LEFT, "sets off"),
]


def measure(options):
    with terminal([*OURS, "present"]) as screen:
        screen.time_until("1 to go")
        screen.rest(8)
        waits = []
        for _ in range(5):
            for key, text in [(b"7\r", "Two layers"), (b"9\r", "freezes for"), *THROUGH_THE_STORM]:
                waits.append(screen.time_until(text, key))
                screen.rest(0.25)
    yield Row(
        "Key to slide in the built-in talk, slowest",
        took(max(waits)),
        "–",
        max(waits) * 1e3,
        " ms",
        at_most=200,
    )
