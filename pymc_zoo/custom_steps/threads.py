"""One BLAS thread a chain: our matrices are small, and chains already fill the cores."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from weakref import WeakSet

from threadpoolctl import LibController, ThreadpoolController

_steps: WeakSet[object] = WeakSet()
_during_fork = ExitStack()


@cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, touching nothing where it has one already."""
    threaded = [(lib, count) for lib in _libraries() if (count := lib.num_threads) > 1]
    for lib, _ in threaded:
        lib.set_num_threads(1)
    try:
        yield
    finally:
        for lib, count in threaded:
            lib.set_num_threads(count)


def limit_forked_workers(step: object) -> None:
    """While `step` lives, let forked processes inherit the limit.

    PyMC sets none under fork, because some BLAS builds crash when a forked child changes it.
    """
    _steps.add(step)


def _before_fork() -> None:
    if _steps:
        _during_fork.enter_context(one_blas_thread())


if os.name == "posix":
    os.register_at_fork(before=_before_fork, after_in_parent=_during_fork.close)
