import pytest

from chaosplay.render.story import what_happened
from tests.support.scenarios import play, preset_run, retry, status


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("stacked-retries", "1 call sent 9 requests: 3 SDK attempts × 3 middleware attempts."),
        ("three-layers", "4 SDK attempts × 4 middleware attempts × 4 tenacity attempts."),
        ("half-an-answer", "no error, but only 40 of 83 characters."),
        ("breaker", "The breaker opened twice, and a good probe closed it."),
    ],
)
def test_the_sentence_says_what_happened(name, sentence):
    assert sentence in what_happened(preset_run(name))


def test_no_product_is_claimed_where_the_attempts_do_not_multiply_out():
    result = play(status(503, first=4), layers=[retry()])
    assert what_happened(result).startswith("1 call sent 5 requests. It was answered")
