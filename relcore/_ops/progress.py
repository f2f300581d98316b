"""Receives the polls of running kernels: progress for a bar, and exceptions such as Ctrl-C."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from relcore._ops.native import module


class _Poll(threading.local):
    bar: Any = None
    held: BaseException | None = None

    def __call__(self, done: int, total: int) -> None:
        if self.bar is not None:
            self.bar.total = total
            self.bar.update(done - self.bar.n)

    def hold(self, error: BaseException) -> None:
        self.held = error

    def release(self) -> None:
        """Raises what stopped the last kernel, if anything did."""
        error, self.held = self.held, None
        if error is not None:
            raise error from None


poll = _Poll()
module.set_poll(poll)


@contextmanager
def progress(description: str, shown: bool = True) -> Iterator[None]:
    """Shows a bar on standard error for the kernels that run inside, once they take a second."""
    if not shown:
        yield
        return
    from tqdm import tqdm

    outer = poll.bar
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(
        desc=description, total=1, delay=1, leave=False, miniters=0, bar_format=layout
    ) as bar:
        poll.bar = bar
        try:
            yield
        finally:
            poll.bar = outer
