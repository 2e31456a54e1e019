"""One coroutine on a loop of its own, in a thread that can be steered and stopped from outside."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Coroutine
from typing import Any

from chaosplay.errors import InputError


class LoopThread:
    def __init__(
        self,
        main: Callable[[], Coroutine[Any, Any, None]],
        new_loop: Callable[[], asyncio.AbstractEventLoop] = asyncio.new_event_loop,
        around: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext,
    ) -> None:
        self.error: BaseException | None = None
        self._main, self._new_loop, self._around = main, new_loop, around
        self._task: asyncio.Task[Any] | None = None
        self._stopping = False
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, name="chaosplay-run", daemon=True)

    def start(self) -> None:
        self._thread.start()

    @property
    def done(self) -> bool:
        return self._done.is_set()

    def wait(self, timeout: float | None = None) -> bool:
        if not self._done.wait(timeout):
            return False
        self._thread.join()
        return True

    def call(self, work: Callable[[], object]) -> None:
        """Run this on the loop, unless the loop has ended."""
        if task := self._task:
            with contextlib.suppress(RuntimeError):
                task.get_loop().call_soon_threadsafe(work)

    def stop(self) -> None:
        # Only once: a second cancellation would cut the clean-up short.
        if not self._stopping:
            self._stopping = True
            if task := self._task:
                self.call(task.cancel)

    def _run(self) -> None:
        async def main() -> None:
            self._task = asyncio.current_task()
            if not self._stopping:
                await self._main()

        try:
            with self._around(), asyncio.Runner(loop_factory=self._new_loop) as runner:
                runner.run(main())
        except asyncio.CancelledError:
            pass
        except OSError as error:
            self.error = InputError(f"The system refused the run: {error}.")
        except BaseException as error:
            self.error = error
        finally:
            self._task = None
            self._done.set()
