"""The least that could do each job. usage: python -m benchmarks.baselines app | server DELAY"""

import asyncio
import sys

REPLY = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 0,
    "model": "m",
    "choices": [{"index": 0, "message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
}


def bare_app():
    from textual.app import App
    from textual.widgets import Static

    class Bare(App):
        def compose(self):
            yield Static("first frame")

        def on_key(self, event):
            self.query_one(Static).update(f"pressed {event.key}")

    Bare().run()


async def minimal_server(delay=0.0):
    """The runner, to clean up, and the base URL."""
    from aiohttp import web

    async def answer(request):
        await request.json()
        if delay:
            await asyncio.sleep(delay)
        return web.json_response(REPLY)

    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    return runner, f"http://127.0.0.1:{runner.addresses[0][1]}/v1"


async def serve(delay):
    _, url = await minimal_server(delay)
    print(url, flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    bare_app() if sys.argv[1] == "app" else asyncio.run(serve(float(sys.argv[2])))
