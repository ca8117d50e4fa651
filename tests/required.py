"""What a test needs from outside the project may be absent on a user's computer, but not in CI."""

import os

import pytest


def skip_unless_ci(needed):
    if os.environ.get("RLRUN_CI"):
        pytest.fail(f"CI needs {needed}")
    pytest.skip(f"needs {needed}")
