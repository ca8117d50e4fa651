import socket
import sys

import pytest

from rlrun.cli.main import main
from rlrun.errors import InputError
from rlrun.session import interfaces

RUN = ["--robot", "g1_23", "--sim", "mujoco", "--headless", "--fast", "--demo"]


@pytest.mark.parametrize(
    ("environment", "robot", "domain"),
    [
        ({}, None, 0),
        ({}, 0, 42),
        ({"ROS_DOMAIN_ID": ""}, 0, 42),
        ({"RMW_IMPLEMENTATION": "rmw_fastrtps_cpp"}, 0, 42),
        ({"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"}, 0, 0),
        ({"ROS_DOMAIN_ID": "7"}, 0, 7),
        ({}, 1, 0),
    ],
)
def test_ros_keeps_off_the_robots_domain(environment, robot, domain):
    assert interfaces.ros_domain(environment, robot) == domain


@pytest.mark.parametrize(
    ("given", "robot", "words"),
    [("0", 0, "ID=42"), ("42", 42, "ID=43"), ("x", None, "0 to 232"), ("233", 0, "0 to 232")],
)
def test_a_harmful_or_bad_domain_is_refused(given, robot, words):
    with pytest.raises(InputError, match=words):
        interfaces.ros_domain({"ROS_DOMAIN_ID": given}, robot)


def test_a_simulation_cabled_to_a_robot_keeps_off_its_domain_too(monkeypatch, capfd):
    from rlrun.robots.unitree import network

    monkeypatch.setattr(network, "_addresses", lambda: [("eth0", "192.168.123.222")])
    monkeypatch.setenv("ROS_DOMAIN_ID", "0")
    assert main([*RUN, "--ros", "/no/python"]) == 2
    assert "export ROS_DOMAIN_ID=42" in capfd.readouterr().err


def test_the_python_of_the_ros2_command_is_used_and_its_lack_is_told(monkeypatch, tmp_path, capfd):
    (tmp_path / "ros2").write_text(f"#!{sys.executable} -I -S\n")  # which finds no rclpy
    (tmp_path / "ros2").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main([*RUN, "--ros"]) == 2
    out, err = capfd.readouterr()
    assert f"{sys.executable} -I -S" in err
    assert "No module named 'rclpy'" in err
    assert "→" not in out


def test_a_taken_port_is_refused(capfd):
    pytest.importorskip("viser")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main([*RUN, "--viewer", "web", "--port", str(taken.getsockname()[1])]) == 2
    assert "expected: a free port" in capfd.readouterr().err


def test_a_missing_extra_is_named(monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "viser", None)
    assert main([*RUN, "--viewer", "web"]) == 2
    assert "[web]" in capfd.readouterr().err
