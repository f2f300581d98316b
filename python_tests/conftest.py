import os
from pathlib import Path

import pytest
import torch

import relcore


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    os.environ["RELCORE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not (
        torch.cuda.is_available() and relcore.build_info()["cuda_loaded"]
    ):
        if os.environ.get("RELCORE_REQUIRE_CUDA"):
            pytest.fail("RELCORE_REQUIRE_CUDA is set, but there is no GPU or no CUDA build")
        pytest.skip("needs a GPU")
    return torch.device(request.param)


@pytest.fixture(scope="session")
def data_root():
    root = os.environ.get("RELCORE_DATA")
    if not root or not Path(root, "MUTAG").is_dir():
        pytest.skip("set RELCORE_DATA to a folder with the paper's data sets")
    return Path(root)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except ModuleNotFoundError as error:
        # A GPU machine may have no network, and the few tests that need POT must not fail the rest.
        if error.name == "ot" and os.environ.get("RELCORE_REQUIRE_CUDA"):
            pytest.skip("needs POT")
        raise
