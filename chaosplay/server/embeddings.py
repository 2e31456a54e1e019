"""Embeddings: unit vectors that depend on the input alone."""

import base64
import json
import math
import struct
from hashlib import shake_128
from typing import Any

from chaosplay.server.dialect import BadRequest, model_of, tokens
from chaosplay.server.error_bodies import inband_error_object

_MOST_INPUTS, _MOST_DIMENSIONS = 2048, 4096


class Embeddings:
    stream = False

    def __init__(self, body: dict[str, Any], size: int) -> None:
        given, self._model, self._size = body.get("input"), model_of(body), size
        if not isinstance(given, str | list) or not given:
            raise BadRequest("'input' is required, and must be a string or an array.")
        inputs = [given] if isinstance(given, str) or isinstance(given[0], int) else given
        self._dimensions = body.get("dimensions") or (3072 if "large" in self._model else 1536)
        if len(inputs) > _MOST_INPUTS:
            raise BadRequest(f"'input' holds more than {_MOST_INPUTS} items.")
        if not isinstance(self._dimensions, int) or not 0 < self._dimensions <= _MOST_DIMENSIONS:
            raise BadRequest(f"'dimensions' must be from 1 to {_MOST_DIMENSIONS}.")
        self._digests = [shake_128(json.dumps(item).encode()) for item in inputs]
        self._packed = body.get("encoding_format") == "base64"

    def whole(self, text: str) -> bytes:
        data = [
            {
                "object": "embedding",
                "index": index,
                "embedding": self._vector(digest.digest(self._dimensions)),
            }
            for index, digest in enumerate(self._digests)
        ]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), tokens(self._size))
        return json.dumps({"object": "list", "data": data, "model": self._model, "usage": usage}).encode()

    def error(self, code: str) -> bytes:
        return json.dumps({"error": inband_error_object(code)}).encode()

    def _vector(self, digest: bytes) -> str | list[float]:
        length = math.hypot(*(byte - 127.5 for byte in digest))
        vector = [(byte - 127.5) / length for byte in digest]
        return base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode() if self._packed else vector
