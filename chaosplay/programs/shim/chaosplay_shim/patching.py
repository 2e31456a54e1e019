"""Puts our functions in the place of the standard library's."""

from __future__ import annotations

import functools
import sys
from types import ModuleType
from typing import Any, Callable

_replaced: dict[int, tuple[object, object]] = {}


class _Function:
    """Like a built-in function, it is not bound when a class holds it, and it is pickled by name."""

    def __init__(self, module: Any, name: str, wrapper: Callable[..., Any]) -> None:
        real = getattr(module, name)
        functools.update_wrapper(self, real)
        self.__module__, self._name = module.__name__, name
        self._call = functools.partial(wrapper, real)

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self._call(*args, **options)

    def __reduce__(self) -> str:
        return self._name


def patch(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """The wrapper gets the real function as its first argument. What this system lacks is left out."""
    real = getattr(owner, name, None)
    if real is None:
        return
    if isinstance(owner, type):
        setattr(owner, name, functools.wraps(real)(lambda *args, **options: wrapper(real, *args, **options)))
    else:
        setattr(owner, name, _Function(owner, name, wrapper))
        _replaced[id(real)] = real, getattr(owner, name)


def rebind_imported_names() -> None:
    """For modules that ran `from time import monotonic`, or the like, before we came."""
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and not name.startswith(("chaosplay_shim", "_", "posix")):
            names = vars(module)
            names.update(
                {key: _replaced[id(value)][1] for key, value in names.items() if id(value) in _replaced}
            )
