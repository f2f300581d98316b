"""scikit-build-core, asking for torch only where there is none: it is gigabytes to unpack."""

import tomllib
from typing import Any

import find_torch
from scikit_build_core import build

build_wheel, build_editable = build.build_wheel, build.build_editable
build_sdist, get_requires_for_build_sdist = build.build_sdist, build.get_requires_for_build_sdist


def _wanted_torch() -> str:
    """The release that pip then installs, so that it is downloaded once."""
    with open("pyproject.toml", "rb") as file:
        needed = tomllib.load(file)["project"]["dependencies"]
    return next(each for each in needed if each.startswith("torch>="))


def _missing_torch() -> list[str]:
    return [] if find_torch.folder() else [_wanted_torch()]


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return [*build.get_requires_for_build_wheel(config_settings), *_missing_torch()]


def get_requires_for_build_editable(config_settings: Any = None) -> list[str]:
    return [*build.get_requires_for_build_editable(config_settings), *_missing_torch()]
