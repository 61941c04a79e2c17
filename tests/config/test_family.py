"""A new family of networks is one folder, and nothing else changes."""

import subprocess
import sys
import textwrap
from pathlib import Path

from tests.helpers import TINY_SPACE
from tests.test_python_api import python_in

USE_IT = """
import sys, pcsearch, pcsearch.models
pcsearch.models.__path__.append("families")
data = pcsearch.Data(path=sys.argv[1], folds=2)
study = pcsearch.run(data, trials=2, space="space.yaml", baselines="none", device="cpu")
pcsearch.export(pcsearch.open_study(), "best.yaml")
pcsearch.report(study, "report.html")
pcsearch.train("best.yaml", data, "model")
print(study.best().candidate.network, len(pcsearch.load_model("model").predict(sys.argv[1]).labels))
"""


def test_the_docs_family_is_searched_exported_reported_and_served(images):
    Path("families/shallow").mkdir(parents=True)
    Path("families/shallow/__init__.py").write_text(python_in("code.md", "Adding a family"))
    Path("space.yaml").write_text(f"{TINY_SPACE}hybrids: false\nshallow_widths: [16, 24]")
    command = [sys.executable, "-c", textwrap.dedent(USE_IT), images]
    assert subprocess.check_output(command, text=True).strip() in ("shallow16 30", "shallow24 30")
