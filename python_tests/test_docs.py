import re
from pathlib import Path

import pytest

from relcore.experiments import read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [
        pytest.param(code, id=f"{page.stem}-{i}")
        for page in PAGES
        for i, code in enumerate(pattern.findall(page.read_text(encoding="utf-8")))
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run(code, tmp_path, monkeypatch, request):
    if "TUDataset" in code:  # found on disk, so that nothing is downloaded
        (tmp_path / "data").symlink_to(request.getfixturevalue("data_root").resolve())
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    exec(code, names)
    assert "relcore" in names


@pytest.mark.parametrize("text", examples("toml"))
def test_sweep_examples_are_valid(text, tmp_path):
    (tmp_path / "sweep.toml").write_text(text)
    assert read_config(tmp_path / "sweep.toml").cells


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
