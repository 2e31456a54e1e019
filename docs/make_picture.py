"""Writes the README's picture, from a real run."""

from pathlib import Path

import chaosplay
from chaosplay.render.export import export_animation

if __name__ == "__main__":
    run = chaosplay.run("stacked-retries")
    assert run.agrees, "the run missed its prediction"
    export_animation(run, None, Path(__file__).with_name("nine-requests.svg"))
