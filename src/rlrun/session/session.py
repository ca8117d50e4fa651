"""Session: one run of the robot, real or simulated, driven by a program or by an operator."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rlrun.errors import InputError, Refused, bad_input
from rlrun.fsm.skills import GET_UP
from rlrun.outputs import check_new
from rlrun.policy.commands import checked_values
from rlrun.policy.policy import QUAT_TOLERANCE
from rlrun.robots import g1
from rlrun.robots.postures import LYING
from rlrun.robots.robot import load_robot
from rlrun.robots.state import RobotState
from rlrun.session.backends import Outcome, Real, Sim, StrPath
from rlrun.session.choices import ROLES, Entry, choose
from rlrun.session.config import RunConfig
from rlrun.session.drivers import LOG, Driver, SimDriver
from rlrun.session.policies import Policies

_REQUEST_POLL_S = 0.02
_VIEWERS = (None, "window", "web")


class Session:
    """Use it in a `with` block to drive the robot, or call `operate` to leave that to a person.

    Making it loads and checks the policies, and raises InputError before anything can move.
    """

    def __init__(
        self,
        robot: str = g1.FULL,
        backend: Sim | Real | None = None,
        *,
        locomotion: Entry | None = None,
        skills: Mapping[str, Entry] | Sequence[StrPath] | None = None,
        table: StrPath | None = None,
        overrides: Mapping[str, Any] | None = None,
        tracker: Entry | None = None,
        get_up: Entry | None = None,
        get_down: Entry | None = None,
        fps: float | None = None,
        profile: None = None,
        record: StrPath | None = None,
        max_speed: float = math.inf,
        viewer: str | None = None,
        port: int = 8080,
        ros: str | None = None,
        ros_args: Sequence[str] = (),
    ) -> None:
        """Each keyword is the command line's option of that name, and `table` is its --skills.

        `backend` defaults to `Sim()`. `locomotion` is a path, or {"path": ..., "set": {...}}, and
        so are `tracker`, `get_up` and `get_down`. `skills` maps names to such entries, or lists
        paths. A clip among them is played by the tracker. `overrides` are as --set gives them.
        `max_speed` is in m/s. `ros` is the Python that has ROS, or "" for that of `ros2`.
        """
        backend = Sim() if backend is None else backend
        for name, value, valid, expected in (
            ("backend", backend, isinstance(backend, Sim | Real), "rlrun.Sim() or rlrun.Real()"),
            ("max_speed", max_speed, _is_number(max_speed) and max_speed > 0, "m/s, above 0"),
            ("viewer", viewer, viewer in _VIEWERS, " or ".join(map(repr, _VIEWERS))),
            ("port", port, isinstance(port, int) and 0 <= port < 65536, "0 to 65535"),
            ("ros", ros, isinstance(ros, str | None), 'None, "" or the path of a Python'),
            ("overrides", overrides, isinstance(overrides, Mapping | None), "a mapping"),
            ("fps", fps, fps is None or (_is_number(fps) and 0 < fps < math.inf), "above 0"),
            ("profile", profile, profile is None, "None: robot profiles are not supported yet"),
        ):
            if not valid:
                raise bad_input(
                    "Session", name, found=repr(value), expected=expected, fix="correct it"
                )
        recording = None if record is None else Path(record)
        check_new(recording, "--record")
        loaded = load_robot(robot)
        entries = dict(zip(ROLES, (locomotion, tracker, get_up, get_down), strict=True))
        policies = Policies(loaded, choose(loaded, entries, skills, table), overrides or {}, fps)
        self._skills = policies.skills()
        lies = isinstance(backend, Sim) and backend.start in LYING
        if lies and GET_UP not in self._skills.by_name:
            found, expected = "a lying start", "a policy or a clip that gets the robot up"
            raise bad_input("rlrun", "--start", found=found, expected=expected, fix="add --get-up")
        self._config = RunConfig(
            policies, backend, recording, max_speed, viewer, port, ros, ros_args
        )
        self._driver: Driver | None = None
        self._used = False
        self.robot = loaded  # its joints' names, limits and default pose
        self.notes = list(policies.notes())  # what the user should be told about the files
        self.notes += [
            f"the skill {skill.spec.name!r} is requested as {skill.name!r}"
            for skill in self._skills.skills
            if skill.name != skill.spec.name
        ]
        self.outcome: Outcome | None = None  # once it has ended

    def operate(self, script: StrPath | None = None, demo: bool = False) -> Outcome:
        """Run as the command line does, until the operator or the script ends the run.

        It takes the terminal and the signals meanwhile, and on hardware it forks: call it from the
        main thread of a program that has no others.
        """
        from rlrun.session.operated import operate

        self._begin()
        self.outcome = operate(self._config, self._skills, Path(script) if script else None, demo)
        return self.outcome

    def __enter__(self) -> Session:
        """Start in `passive`. On the robot, that is after the gate and the takeover."""
        self._begin()
        for note in self.notes:
            LOG.warning("note: %s", note)
        if isinstance(self._config.backend, Sim):
            self._driver = SimDriver(self._config, self._config.backend, self._skills)
        else:
            from rlrun.session.supervised import RealDriver

            self._driver = RealDriver(self._config)
        return self

    def __exit__(self, *_: object) -> None:
        """End the run. A real robot that is not limp is left standing, under its operator."""
        driver = self._driver
        self._driver = None
        if driver:
            self.outcome = driver.close()

    def request(self, name: str) -> None:
        """Ask for a state, or "stop", and return once it has begun; for "get_up", once it is done.

        "next" and "previous" choose the skill that "play" starts.
        Raises Refused with the reason. On the robot, the first policy after the ramp and the ramp
        down wait until a person confirms them.
        """
        driver = self._running()
        status = driver.call("request", name)
        ticket = status.ticket
        while status.busy and status.ticket == ticket:
            driver.advance(_REQUEST_POLL_S)
            status = driver.call()
        if status.ticket != ticket:
            raise Refused(
                f"{name} was given up: {status.fault or 'another request took its place'}"
            )
        if status.refusal:
            raise Refused(status.refusal)

    def command(self, **commands: Any) -> None:
        """Set all of the running policy's commands; one that is left out has its default.

        `velocity` is forward and left in m/s, and the yaw rate in rad/s. They hold while the
        program waits or keeps calling, until the state changes. Raises Refused for one that the
        policy does not take.
        """
        self._running().call("command", commands)

    def stream(self, root_pos: Any, root_quat: Any, joint_angles: Any) -> None:
        """Give the tracker its next frame, in the state "stream", at any rate.

        They are the pelvis's position in m, with the floor at z = 0; its orientation as wxyz; and
        the robot's joints in rad. Raises InputError for a frame that is not such numbers.
        """
        position = checked_values("root_pos", root_pos, 3)
        quat = checked_values("root_quat", root_quat, 4)
        angles = checked_values("joint_angles", joint_angles, self.robot.joints)
        if abs(math.hypot(*quat) - 1) > QUAT_TOLERANCE:
            found, expected = f"a length of {math.hypot(*quat):.3g}", "a unit quaternion, wxyz"
            raise bad_input("stream", "root_quat", found=found, expected=expected, fix="correct it")
        self._running().call("stream", (*position, *quat, *angles))

    def wait(self, seconds: float) -> None:
        """Let this much of the robot's time pass."""
        if not (_is_number(seconds) and 0 <= seconds < math.inf):
            found, expected = repr(seconds), "a finite number from 0"
            raise bad_input("wait", "seconds", found=found, expected=expected, fix="correct it")
        self._running().advance(seconds)

    @property
    def state(self) -> str:
        """The name of the state that the robot is in, or ended in."""
        return self.outcome.states[-1] if self.outcome else self._running().call().state

    @property
    def fault(self) -> str | None:
        """The fault that holds until the next get_up; once the run has ended, its first."""
        return self.outcome.fault if self.outcome else self._running().call().fault

    @property
    def reading(self) -> RobotState:
        """The robot's newest state, as a copy."""
        return self._running().reading()

    def _begin(self) -> None:
        if self._used:
            raise InputError("a Session runs only once: make a new one")
        self._used = True

    def _running(self) -> Driver:
        if not self._driver:
            raise InputError(
                "this Session is not running: call it inside `with Session(...) as run:`"
            )
        return self._driver


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
