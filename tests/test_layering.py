import re
import subprocess
import sys
from pathlib import Path

import pytest

import pcsearch

ORDER = [
    "config",
    "data",
    "models",
    "features",
    "evaluation",
    "inference",
    "training",
    "study",
    "search",
    "analysis",
    "reporting",
    "api",
    "cli",
]


@pytest.mark.parametrize("package", ORDER[:-1])
def test_imports_point_one_way(package):
    source = "".join(f.read_text() for f in Path(pcsearch.__path__[0], package).rglob("*.py"))
    imported = set(re.findall(r"from pcsearch\.(\w+)", source))
    assert imported and not imported & set(ORDER[ORDER.index(package) + 1 :])


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("api.exporting", "torch"),
        ("cli", "numpy"),
        ("data.checks", "torch"),
        ("reporting.tables.leaderboard", "torch"),
        ("api.searching", "torch"),
    ],
)
def test_quick_commands_leave_heavy_libraries_alone(module, heavy):
    code = f"import sys, pcsearch.{module}; print({heavy!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
