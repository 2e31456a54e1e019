"""A twin is a function of a site's facts and a few runs. Here our own clients make those runs."""

import math
from dataclasses import replace

import pytest

from chaosplay.analysis.audit.subject import Subject
from chaosplay.analysis.audit.twin import twin_of
from chaosplay.programs.observed import HealthyRun, Observed
from chaosplay.programs.origins import Retrier
from chaosplay.programs.sites import Site
from chaosplay.results.play import play
from chaosplay.scenario.document import checked
from tests.support.scenarios import deadline, retry


class Disguised(Subject):
    """Shows of a client only what the shim would have."""

    def __init__(self, keys):
        super().__init__(checked({"client": keys}))
        client = self.base.client
        timeout = client.effective.timeouts.read
        retriers = [Retrier("tenacity", each.retries + 1) for each in client.outer_retriers]
        if client.effective.retries:
            retriers.append(Retrier(client.library, client.effective.retries + 1, is_sdk=True))
        site = Site(
            1, "app.py:1", client.asked.api, "m", False, client.library, language="python", has_sdk=True
        )
        site = site._replace(has_no_timeout=True) if timeout == math.inf else site._replace(timeout=timeout)
        self.healthy = HealthyRun([0], sites=[site._replace(retriers=tuple(retriers))], site_of_each_step=[1])

    def _play(self, scenario):
        result = play(scenario)
        seen = Observed("app", "command", sdk="python", sites=tuple(self.sites))
        return replace(
            result, prediction=None, conditions=result.conditions._replace(program=seen)
        ).as_observed()


@pytest.mark.parametrize(
    "client",
    [
        {"timeout": 20, "max_retries": 1},
        {"timeout": "none", "max_retries": 0},
        {"timeout": 20, "max_retries": 2, "layers": [retry(retries=2, on="timeouts")]},
        {"timeout": 10, "max_retries": 0, "layers": [retry(retries=3, on="transient", delay=2)]},
        {"timeout": 30, "max_retries": 0, "layers": [retry(retries=3, delay=1, factor=3), deadline(100)]},
        {"timeout": 30, "max_retries": 0, "layers": [deadline(10), retry(retries=2)]},
        {"timeout": 30, "max_retries": 0, "layers": [{"kind": "verify"}, {"kind": "fallback"}]},
        {"timeout": 30, "max_retries": 2, "layers": [retry(retries=1, on="timeouts"), deadline(80)]},
        {"library": "gemini", "timeout": 30},
        {"library": "gemini", "timeout": 30, "max_retries": 0},
    ],
    ids=[
        *(
            "plain",
            "no timeout",
            "on timeouts",
            "with waits",
            "a deadline",
            "one for each try",
            "it degrades",
        ),
        *("a deadline hides a retry", "an SDK that was told nothing", "one that was told not to retry"),
    ],
)
def test_the_twin_has_the_hidden_settings(client):
    twin = twin_of(Disguised(client))
    assert twin.is_fitted
    assert twin.client.to_dict() == checked({"client": client}).client.to_dict()


def test_a_twin_that_cannot_explain_a_run_does_not_match_it():
    subject = Disguised({"timeout": 30, "max_retries": 0, "layers": [{"kind": "hedge", "after": 5}]})
    assert not twin_of(subject).matches(subject.probes_at(subject.sites[0]).hang)
