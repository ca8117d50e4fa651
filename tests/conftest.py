import os
from pathlib import Path

import pytest
from hypothesis import settings
from required import skip_unless_ci

from rlrun.policy.terms import TERMS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public exports, official models and wire vectors, which is not shipped."""
    folder = Path(os.environ.get("RLRUN_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "exports").is_dir():
        skip_unless_ci("the reference data: set RLRUN_SHARED")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keep caches and recordings out of the developer's own folders."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        yield home


@pytest.fixture(autouse=True)
def forget_users_terms():
    yield
    for name in [name for name, term in TERMS.items() if not term.built_in]:
        del TERMS[name]
