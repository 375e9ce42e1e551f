import re
import subprocess
import sys
from pathlib import Path

import pytest

import spikewright
from spikewright.hw.shell.manual import register_tables

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_page_of_keys_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts" / "document_keys.py"])
    assert generated == (ROOT / "docs" / "design-keys.md").read_bytes()


def test_the_page_of_the_core_has_todays_registers():
    assert register_tables() in (ROOT / "docs" / "core.md").read_text()


def test_the_page_of_the_api_names_all_of_it():
    page = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in dir(spikewright) if f"`{name}" not in page] == []
    assert all(getattr(spikewright, name).__doc__ for name in dir(spikewright))


def test_the_stage_on_the_architecture_page_is_that_of_the_example_and_its_test():
    sources = [ROOT / "examples/own_stage.py", ROOT / "tests/sim/test_chain.py"]
    code = "".join(path.read_text() for path in sources)
    shown = re.findall(r"```python\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.S)
    assert len(shown) == 4
    assert [part for part in shown if part not in code] == []


def test_the_python_examples_run(run_python):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    accuracy, picojoules = map(float, run_python("\n".join(examples)).split())
    assert accuracy > 0.88 and picojoules > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
