"""The provider's random draws."""

from hashlib import blake2b


def draw(*key: object) -> float:
    """A number between 0 and 1, neither included, that depends on the key alone.

    Keyed by seed, call and request, and not by the order of arrival, so that a run repeats and a
    before/after pair meets the same faults.
    """
    digest = blake2b(repr(key).encode(), digest_size=6).digest()
    return (int.from_bytes(digest) + 0.5) / 2**48
