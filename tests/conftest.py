import os
from pathlib import Path

import pytest
from hypothesis import settings

from rlrun.policy.terms import TERMS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def _no_skip_in_ci(report):
    """What a test needs from outside may be absent on a user's computer, but not in CI."""
    if report.skipped and os.environ.get("RLRUN_CI"):
        report.outcome = "failed"
        report.longrepr = f"CI may skip nothing: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skip_in_ci((yield))


@pytest.fixture(scope="session")
def shared():
    """The folder of public exports, official models and wire vectors, which is not shipped."""
    folder = Path(os.environ.get("RLRUN_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "exports").is_dir():
        pytest.skip("needs the reference data: set RLRUN_SHARED")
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
