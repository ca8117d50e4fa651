import json
import runpy
import sys

import pytest

from rlrun.robots.robot import load_robot
from rlrun.validation.trials import Environment
from rlrun.validation.validate import validate
from rlrun.validation.verdict import Validator
from rlrun.validation.workers import Workers


@pytest.fixture
def starter():
    """Validates a bundled skill with some settings changed. The dance is cut to a few seconds."""

    def validated(skill, environment=None, search=False, waived=(), jobs=1, **overrides):
        cut = {"motion_end": 3.0} if skill == "dance" else {}
        validator = Validator(Workers(jobs))
        path = load_robot("g1_23").starter(skill)
        environment = environment or Environment()
        return validate(path, cut | overrides, environment, validator, search, waived=waived)

    return validated


@pytest.fixture(scope="session")
def planted(shared, tmp_path_factory):
    """By name: the export with a mistake in it, and that mistake's kind."""
    folder = tmp_path_factory.mktemp("planted")
    script = shared / "validation/plant.py"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [str(script), str(shared / "exports"), str(folder)])
        runpy.run_path(str(script), run_name="__main__")
    manifest = json.loads((folder / "manifest.json").read_text())
    return {name: (folder / case["entry"], case["kind"]) for name, case in manifest.items()}


@pytest.fixture
def diagnosed():
    """Validates an export, and looks for the cause of a failure."""

    def validated(path, environment=None, **overrides):
        return validate(path, overrides, environment or Environment(), Validator(Workers(1)))

    return validated
