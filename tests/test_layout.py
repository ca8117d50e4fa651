"""The package's layers, and the docs' links and settings."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

from rlrun.exports.settings import NamedCommand, Settings, TermConfig

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src/rlrun"
# Each may import those before it.
LAYERS = """
    errors files outputs child pickles robots onnx_file motions policy exports fsm runtime
    sim_bridge recording interfaces validation training curves reports session cli
""".split()  # noqa: SIM905


def layers_imported(source, package):
    """By an import of any form, anywhere in the source of a module of `package`."""
    modules = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            modules += [f"{base}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in modules if name.startswith("rlrun.")} - {"__version__"}


@pytest.mark.parametrize(
    "line",
    [
        "import rlrun.cli.main",
        "from rlrun import cli",
        "from rlrun.cli import main",
        "from ..cli import main",
        "def lazily():\n    from .. import cli",
    ],
)
def test_every_form_of_import_is_seen(line):
    assert layers_imported(line, "rlrun.robots") == {"cli"}


def test_every_part_of_the_package_is_a_layer():
    parts = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert {part.removesuffix(".py") for part in parts} == {*LAYERS, "__init__", "__main__"}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_run_one_way(layer):
    paths = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    assert paths
    for path in paths:
        package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        imported = layers_imported(path.read_text(encoding="utf-8"), package)
        assert imported <= set(LAYERS[: LAYERS.index(layer) + 1]), path


def test_every_link_in_the_docs_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_setting_is_documented():
    page = (ROOT / "docs/config.md").read_text(encoding="utf-8")
    keys = [*Settings.model_fields, *TermConfig.model_fields, *NamedCommand.model_fields]
    assert [key for key in keys if f"`{key}" not in page] == []
