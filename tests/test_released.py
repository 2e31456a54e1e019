"""What a release promised, every later one keeps."""

import inspect

from tests.support.interface import surface
from tests.support.scenarios import ROOT


def test_every_released_flag_field_and_name_is_still_there():
    records = list((ROOT / "tests" / "released").glob("*-interface.txt"))
    promised = {line for record in records for line in record.read_text(encoding="utf-8").splitlines()}
    assert records and sorted(promised - surface()) == []


def test_the_fixtures_keep_their_arguments(latency, chaos_server):
    limits = {"p50", "p90", "p95", "p99", "max", "cold_start"}
    assert limits <= set(inspect.signature(latency.check).parameters)
    assert list(inspect.signature(latency.case).parameters) == ["name"]
    assert chaos_server.base_url.endswith("/v1")
