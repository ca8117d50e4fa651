"""A run on the robot: the claim, the gate, the takeover and the black box, in that order."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import Connection

from rlrun.errors import InputError
from rlrun.robots.unitree.network import Network, claim, find_network
from rlrun.robots.unitree.variants import locked_joints, may_be_locked
from rlrun.runtime.operator_io import OperatorIO, Screen
from rlrun.session.backends import Outcome, Real
from rlrun.session.config import RunConfig
from rlrun.session.interfaces import add_gamepads, add_processes, add_recorder


class HardwareRun:
    """Add inputs to `io`, `take_control`, `serve`, and close it whatever happens.

    Making it forks and takes the signals: do so on the main thread, before any other is started.
    """

    def __init__(
        self,
        config: RunConfig,
        real: Real,
        open_screen: Callable[[], Screen],
        say: Callable[[str], None],
    ) -> None:
        """The screen may have a thread, so it opens after the forks. `say` serves until then."""
        network = find_network(real.interface, real.domain)
        # Only now, so that a computer that is not Linux or lacks DDS gets a plain message.
        from rlrun.runtime.hardware.config import LoopConfig
        from rlrun.runtime.hardware.supervisor import Supervisor
        from rlrun.runtime.hardware.takeover import check_variant

        self._real = real
        with ExitStack() as stack:
            stack.enter_context(claim(network))
            heard = _hear_variant(network) if may_be_locked(config.policies.robot) else None
            locked = locked_joints(heard) if isinstance(heard, int) else ()
            skills = config.policies.skills(locked)
            loop = LoopConfig(
                skills, network, config.max_speed, real.state_timeout, real.mode_machine, locked
            )
            if isinstance(heard, int):
                check_variant(loop, heard)
            if not real.skip_validation:
                from rlrun.validation.gate import require_pass

                require_pass(skills, say, locked)
            if isinstance(heard, str):
                raise InputError(heard)
            self._supervisor = stack.enter_context(closing(Supervisor(loop)))
            self.io = stack.enter_context(closing(OperatorIO(skills, open_screen())))
            stack.callback(self._supervisor.end)  # the robot is damped before the rest is closed
            add_recorder(config, self.io, {"locked": locked})
            add_processes(config, self.io)
            add_gamepads(self.io)
            self._cleanup = stack.pop_all()

    def take_control(self) -> None:
        """Raises InputError to refuse."""
        self._supervisor.take_control(self.io, ask=not self._real.yes)

    def serve(self, wake_on: Sequence[Connection] = ()) -> None:
        """Until the run is ended, and the robot damped."""
        self._supervisor.serve(wake_on)
        if self._real.hand_back:
            self._supervisor.hand_back()

    def outcome(self) -> Outcome:
        """So far."""
        io = self.io
        dt = self.io.skills.robot.dt
        wall_s = 0.0 if io.latest is None else float(io.latest["time"]) + dt
        return Outcome(
            list(io.states), io.first_fault, round(self._supervisor.ticks * dt, 6), wall_s
        )

    def close(self) -> None:
        """Damp, finish the recording, and give the signals back."""
        self._cleanup.close()


def _hear_variant(network: Network) -> int | str:
    """The robot's `mode_machine`, or else why none is heard. It decides which policies can run.

    DDS has threads, so a process that has yet to fork the loop must leave this to a child.
    """
    from rlrun.robots.unitree.dds import Bus
    from rlrun.robots.unitree.probe import LinkProbe

    def listen(pipe: Connection) -> None:
        with suppress(KeyboardInterrupt):
            try:
                pipe.send(LinkProbe(Bus(network)).listen(0).mode_machine)
            except InputError as error:
                pipe.send(str(error))

    near, far = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=listen, args=(far,))
    with near:
        with far:
            child.start()
        try:
            heard: int | str = near.recv()
            return heard
        except EOFError:
            return f"listening on {network} failed: run `rlrun doctor`"
        finally:
            child.join(1.0)
            child.kill()
            child.join()
