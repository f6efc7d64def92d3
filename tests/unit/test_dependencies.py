"""Every package that the source imports is declared."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.support.site import ROOT


def normal(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def test_every_imported_package_is_a_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {normal(re.match(r"[\w.-]+", each)[0]) for each in project["dependencies"]}
    files = [file for top in ("bot", "cards", "flows") for file in (ROOT / top).rglob("*.py")]
    imported = set()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text()))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            imported |= {name.partition(".")[0] for name in names}
    providers = packages_distributions()
    foreign = imported - sys.stdlib_module_names - {"bot", "cards", "flows"}
    assert {name for name in foreign if not declared & set(map(normal, providers[name]))} == set()


def test_the_bot_reaches_no_store_through_the_engine():
    inside = re.compile(r"engine\.(store|commits|totals|directory|evaluator)\b(?! import|\.\w+ import)")
    assert [file.name for file in (ROOT / "bot").rglob("*.py") if inside.search(file.read_text())] == []
