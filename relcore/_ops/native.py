"""Loads the compiled kernels that suit this processor, and the CUDA ones where they can run."""

import ctypes
import importlib
import os
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

_VARIANTS = ["avx512", "avx2", "baseline"]


def _load() -> tuple[str, ModuleType]:
    capability = torch.backends.cpu.get_cpu_capability().lower()
    for variant in _VARIANTS[_VARIANTS.index(capability) if capability in _VARIANTS else -1 :]:
        try:
            return variant, importlib.import_module(f"relcore_native.{variant}._native")
        except ModuleNotFoundError:
            continue
    raise ImportError("relcore's kernels are not built: run `pip install .` in its source folder")


variant, module = _load()
_folder = Path(str(module.__file__)).parents[1]
has_cuda = torch.version.cuda is not None and bool(module.cuda_architectures)
if has_cuda:
    _cuda = ctypes.CDLL(str(_folder / "librelcore_cuda.so"))  # loading it registers its kernels
    _cuda.relcore_set_thrower(ctypes.c_void_p(module.thrower))


def why_cuda_was_left_out() -> str | None:
    return (_folder / "cuda_left_out.txt").read_text(encoding="utf-8") or None


def _after_fork() -> None:
    # Threads that our kernels started are gone in the child, and torch would wait for them.
    if module.has_started_threads():
        torch.set_num_threads(1)


os.register_at_fork(after_in_child=_after_fork)


def build_info() -> dict[str, Any]:
    """What was built, and what is in use in this process.

    Example:
        >>> relcore.build_info()["cpu_kernels"] in ("avx512", "avx2", "baseline")
        True
    """
    return {
        "compiler": module.compiler,
        "cpu_kernels": variant,
        "cuda_built": bool(module.cuda_architectures),
        "cuda_left_out_because": why_cuda_was_left_out(),
        "cuda_architectures": module.cuda_architectures.split(),
        "cuda_loaded": has_cuda,
        "torch": str(torch.__version__),
    }
