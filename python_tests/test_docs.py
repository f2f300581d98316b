"""The manual's examples run. RELCORE_REDRAW=1 also replaces its pictures by what they draw."""

import doctest
import inspect
import os
import pkgutil
import re
import shutil
from pathlib import Path

import networkx as nx
import pytest
import torch

import relcore
from relcore.experiments import read_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = [
    name
    for page in sorted((ROOT / "docs" / "reference").glob("*.md"))
    for name in re.findall(r"^\.\. auto\w+:: ([\w.]+)", page.read_text("utf-8"), re.MULTILINE)
]
# Results and plots, which the examples of the calls that make them show.
WITHOUT_EXAMPLE = (
    r".*\.(Dataset|TextFormat|Molecules|Diagnosis|Advice|Influence|SweepResult|plot_\w+)"
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def programs():
    """A tutorial is one program; elsewhere each block stands alone."""
    for page in PAGES:
        found = blocks(page, "python")
        for i, code in enumerate(["\n".join(found)] if page.parent.name == "tutorials" else found):
            yield pytest.param(page, code, id=f"{page.parent.name}-{page.stem}-{i}")


def skip_without_extras(code):
    if re.search("smiles\\(|scaffolds\\(", code):
        pytest.importorskip("rdkit")
    if "pytorch_lightning" in code:
        pytest.importorskip("pytorch_lightning")


@pytest.mark.parametrize(("page", "code"), list(programs()))
def test_python_examples_run(page, code, tmp_path, monkeypatch, request):
    skip_without_extras(code)
    if "TUDataset" in code:  # found on disk, so that nothing is downloaded
        (tmp_path / "data").symlink_to(request.getfixturevalue("data_root").resolve())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "example"}
    exec(code, names)
    assert "relcore" in names
    for picture in tmp_path.glob("*.png") if os.environ.get("RELCORE_REDRAW") else ():
        if f"]({picture.name})" in page.read_text("utf-8"):
            shutil.copy(picture, page.parent)


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "toml")])
def test_sweep_examples_are_valid(text, tmp_path):
    (tmp_path / "sweep.toml").write_text(text)
    assert read_config(tmp_path / "sweep.toml").cells


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}-{page.stem}")
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_has_every_public_name():
    listed = {id(resolved(name)) for name in REFERENCE}
    for module in (relcore, relcore.nn, relcore.data, relcore.experiments, relcore.report):
        offered = [getattr(module, name) for name in module.__all__]
        assert [each for each in offered if callable(each) and id(each) not in listed] == []


def resolved(name):
    owner, _, last = name.rpartition(".")
    return getattr(pkgutil.resolve_name(f"{owner}:"), last)


@pytest.mark.parametrize("name", [n for n in REFERENCE if not re.fullmatch(WITHOUT_EXAMPLE, n)])
def test_docstring_examples_give_what_they_show(name, tmp_path, monkeypatch):
    text = inspect.cleandoc(resolved(name).__doc__)
    skip_without_extras(text)
    monkeypatch.chdir(tmp_path)
    names = {"nx": nx, "torch": torch, "relcore": relcore, "Path": Path}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted > 0
    assert not failed
