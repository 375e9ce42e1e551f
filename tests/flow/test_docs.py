import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_page_of_keys_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts" / "document_keys.py"])
    assert generated == (ROOT / "docs" / "design-keys.md").read_bytes()


def test_the_python_examples_run(run_python):
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/commands.md").read_text(), re.DOTALL
    )
    accuracy, picojoules = map(float, run_python("\n".join(examples)).split())
    assert accuracy > 0.88 and picojoules > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
