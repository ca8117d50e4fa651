import pytest
from hardware.rig import Robot
from netns import Namespace


@pytest.fixture
def net():
    pytest.importorskip("cyclonedds")
    with Namespace() as namespace:
        yield namespace


@pytest.fixture
def robot(net):
    return Robot(net)
