"""Derived tensors that are worth keeping beside the object that they describe."""

from collections.abc import Callable, Hashable
from typing import Any

import torch


class Caching:
    _cache: dict[Hashable, Any]

    def cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if torch.compiler.is_compiling():
            return compute()  # a traced function must not depend on what ran before it
        if key not in self._cache:
            if torch.is_inference_mode_enabled():
                with torch.inference_mode(False):  # so that training can use it later
                    self._cache[key] = compute()
            else:
                self._cache[key] = compute()
        return self._cache[key]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_cache": {}}
