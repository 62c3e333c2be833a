"""The manual's code runs, its links lead somewhere, and its reference is complete."""

import doctest
import inspect
import re
from importlib import import_module
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import multilogit

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ESTIMATORS = [multilogit.SoftmaxRegression, multilogit.SoftmaxRegressionCV]


def text(page):
    return page.read_text(encoding="utf-8")


def code(page):
    return re.findall(r"^```python\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(code, PAGES)), ids=lambda page: page.name)
def test_code_runs(page, monkeypatch):
    """A page's blocks share their names, and make their own assertions."""
    monkeypatch.chdir(ROOT)
    matplotlib.use("agg")
    try:
        exec(compile("\n".join(code(page)), page.name, "exec"), {})
    finally:
        plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target).lower(), re.MULTILINE)
            assert anchor in [heading.replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_docstring_examples(estimator):
    names = {estimator.__name__: estimator}
    test = doctest.DocTestParser().get_doctest(estimator.__doc__, names, "docstring", None, None)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("module", ["", ".metrics", ".plots", ".inspection"])
def test_reference_has_every_public_name(module):
    for name in import_module(f"multilogit{module}").__all__:
        assert f"`{name}" in text(ROOT / "docs" / "api.md")


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_reference_has_every_parameter_and_its_default(estimator):
    reference = text(ROOT / "docs/api.md")
    # The search's table overrides the one before it, and the plain estimator's knows of no other.
    if estimator is multilogit.SoftmaxRegression:
        reference = reference.partition("### `SoftmaxRegressionCV`")[0]
    rows = dict(re.findall(r"^\| `(\w+)` \| `([^`]*)` \|", reference, re.MULTILINE))
    for name, parameter in inspect.signature(estimator).parameters.items():
        assert eval(rows[name]) == parameter.default
