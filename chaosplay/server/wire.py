"""Plays one exchange's steps as an HTTP response."""

import email.utils
import time
from typing import cast

from aiohttp import web

from chaosplay.layers.retry_rules import is_hopeless
from chaosplay.provider.exchange import Exchange
from chaosplay.server.dialect import Dialect, Streaming
from chaosplay.server.error_bodies import error_json, html_page
from chaosplay.steps import ANSWER, Chunk, ErrorEvent, Finish, Head, Output, Refusal, Signal
from chaosplay.trace.inference import Delivery

JSON, HTML = "application/json", "text/html; charset=utf-8"


async def deliver(
    request: web.BaseRequest, exchange: Exchange, dialect: Dialect, delivery: Delivery
) -> web.StreamResponse:
    # Chunked, as any response without a length is: else a severed stream would look like a clean end.
    response = web.StreamResponse()
    spoiled = False
    while True:
        outputs = await exchange.receive()
        first = outputs[0]
        if isinstance(first, Refusal):
            return _refusal(first, delivery)
        if isinstance(first, Head):
            delivery.status, delivery.headers = 200, first.headers
            kind = "text/event-stream" if dialect.stream else HTML if first.html else JSON
            headers = {"Content-Type": kind, **dict(first.headers)}
            if not dialect.stream and len(outputs) == 3 and isinstance(outputs[1], Finish):
                delivery.result, delivery.complete = "200", True
                return web.Response(body=dialect.whole(outputs[1].text), headers=headers)
            response.headers.update(headers)
            await response.prepare(request)
        data = b"".join(_bytes_of(output, dialect) for output in outputs)
        if data:
            await response.write(data)
        spoiled = spoiled or Signal.GARBAGE in outputs
        if outputs[-1] is Signal.END:
            delivery.result = "200"
            delivery.complete = not spoiled and any(isinstance(output, Finish) for output in outputs)
            return response
        if outputs[-1] is Signal.SEVER:
            delivery.result = "cut" if delivery.status else "reset"
            if request.transport:
                request.transport.close()
            return response


def _bytes_of(output: Output, dialect: Dialect) -> bytes:
    if isinstance(output, ErrorEvent):
        return dialect.error(output.code)
    if dialect.stream:
        return _streamed(output, cast(Streaming, dialect))
    if isinstance(output, Finish):
        return dialect.whole(output.text)
    if output is Signal.HALF_BODY:
        whole = dialect.whole(ANSWER)
        return whole[: len(whole) // 2]
    return html_page(200) if output is Signal.GARBAGE else b"\n" if output is Signal.FILLER else b""


def _streamed(output: Output, dialect: Streaming) -> bytes:
    if isinstance(output, Head):
        return dialect.opening()
    if isinstance(output, Chunk):
        return dialect.chunk(output.text)
    if isinstance(output, Finish):
        return dialect.finish(output.text)
    if output is Signal.GARBAGE:
        return b'data: {"id": "broken", "choi\n\n'
    return b": keep-alive\n\n" if output is Signal.FILLER else b""


def _refusal(refusal: Refusal, delivery: Delivery) -> web.Response:
    body = html_page(refusal.status) if refusal.html else error_json(refusal.status, refusal.code)
    headers = refusal.headers
    if refusal.retry_date_in is not None:
        # Clients read a date against the wall clock, whichever clock the run is on.
        headers += (
            ("Retry-After", email.utils.formatdate(time.time() + refusal.retry_date_in, usegmt=True)),
        )
    response = web.Response(status=refusal.status, body=body)
    response.headers["Content-Type"] = HTML if refusal.html else JSON
    for name, value in headers:
        response.headers[name] = value
    delivery.result, delivery.status, delivery.headers = str(refusal.status), refusal.status, headers
    delivery.hopeless = is_hopeless(refusal.status, body.decode())
    return response
