"""Every Python example in the README and in docs/ runs, and prints what its comments say.

The `python` blocks of a page make one script. A block of generated source is fenced as `py`:
its text may change, so it need only parse.
"""

import ast
import importlib.util
import re

import pytest

from tests.support.processes import ROOT, run_python

PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "samples/README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if blocks(text, "python")])
def test_examples_run(name, tmp_path):
    script = "\n\n".join(blocks(PAGES[name], "python"))
    for library in re.findall(r"^import (dask|jax|pandas|torch)\b", script, re.MULTILINE):
        if importlib.util.find_spec(library) is None:
            pytest.skip(f"{library} is not installed")
    (tmp_path / "model.py").write_text(script, encoding="utf-8")
    printed = iter(run_python("model.py", cwd=tmp_path).splitlines())
    for promised in re.findall(r"^ *print\(.*\)  # (.*)$", script, re.MULTILINE):
        assert promised in printed, f"{promised} is not printed, or not in its turn"


@pytest.mark.parametrize("name", PAGES)
def test_shown_source_parses_and_links_lead_somewhere(name):
    for source in blocks(PAGES[name], "py"):
        ast.parse(source)
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[name], flags=re.DOTALL)
    links = re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", prose)
    assert [link for link in links if not ((ROOT / name).parent / link).exists()] == []
