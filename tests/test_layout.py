"""The package's layers, and the docs' links and settings."""

import ast
import re
from pathlib import Path

from rlrun.policy.settings import Entry, Settings

ROOT = Path(__file__).parents[1]
LAYERS = ["robots", "policy", "fsm", "runtime", "validation", "cli"]
MAY_IMPORT = {layer: set(LAYERS[: place + 1]) for place, layer in enumerate(LAYERS)}
MAY_IMPORT["sim_bridge"] = {"robots", "sim_bridge"}
for host in ("validation", "cli"):
    MAY_IMPORT[host].add("sim_bridge")


def test_imports_run_one_way():
    for layer, allowed in MAY_IMPORT.items():
        for path in (ROOT / "src/rlrun" / layer).rglob("*.py"):
            nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
            modules = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
            imported = {name.split(".")[1] for name in modules if name.startswith("rlrun.")}
            assert imported & MAY_IMPORT.keys() <= allowed, path


def test_every_link_in_the_docs_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_setting_is_documented():
    page = (ROOT / "docs/config.md").read_text(encoding="utf-8")
    assert [
        key for key in (*Settings.model_fields, *Entry.model_fields) if f"`{key}" not in page
    ] == []
