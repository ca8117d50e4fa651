"""Every gamepad on this computer, through SDL's controller mapping, so that all makes agree."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from rlrun.runtime.mux import OperatorInput
from rlrun.runtime.pad import DOWN, L2, LB, LEFT, R2, RB, RIGHT, SELECT, START, UP, A, B, Pad, X, Y

# In SDL's order; 0 is a button with no use. The axes are left x, y, right x, y, and the triggers.
SDL_BUTTONS = (A, B, X, Y, SELECT, 0, START, 0, 0, LB, RB, UP, DOWN, LEFT, RIGHT)
SDL_AXES = 6
_FULL_SCALE = 32767
_SDL_SETTINGS = {
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    "SDL_VIDEODRIVER": "dummy",  # pygame gives no events without a video driver
    "SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS": "1",  # there is no window to have the focus
    "SDL_NO_SIGNAL_HANDLERS": "1",  # or it swallows SIGTERM
}


def read_sdl_layout(
    pad: Pad, now: float, buttons: Sequence[int], axes: Sequence[float]
) -> OperatorInput | None:
    """Axes run from -1 to 1: right, down and a pulled trigger are positive."""
    held = sum(bit for bit, down in zip(SDL_BUTTONS, buttons, strict=False) if down)
    held += sum(bit for bit, pulled in ((L2, axes[4]), (R2, axes[5])) if pulled > 0.5)
    return pad.read(now, held, -axes[1], -axes[0], -axes[2])


class Gamepads:
    """Pads may come and go at any time. SDL is set up through the environment until `close`."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._environment = {name: os.environ.get(name) for name in _SDL_SETTINGS}
        os.environ.update(_SDL_SETTINGS)
        import pygame
        from pygame._sdl2 import controller

        pygame.display.init()
        pygame.joystick.init()
        controller.init()
        self._pygame = pygame
        self._controller = controller
        self._say = say
        self._pads: dict[int, tuple[Any, Pad]] = {}  # by SDL's instance id
        for index in range(pygame.joystick.get_count()):
            self._plug_in(index)
        pygame.event.clear()  # or those would be announced again

    @property
    def can_stop(self) -> bool:
        """Whether any pad is plugged in."""
        return bool(self._pads)

    def poll(self, now: float) -> list[OperatorInput]:
        """What each pad asks for at `now` s."""
        pygame = self._pygame
        inputs = []
        tapped = set()
        for event in pygame.event.get():
            if event.type == pygame.CONTROLLERBUTTONDOWN:  # it may be up again by now
                tapped.add((event.instance_id, event.button))
            elif event.type == pygame.JOYDEVICEADDED:
                self._plug_in(event.device_index)
            elif event.type == pygame.JOYDEVICEREMOVED and event.instance_id in self._pads:
                _, pad = self._pads.pop(event.instance_id)
                inputs.append(pad.read(now, 0, 0.0, 0.0, 0.0))
                self._say("gamepad unplugged")
        for instance, (device, pad) in self._pads.items():
            buttons = [
                device.get_button(n) or (instance, n) in tapped for n in range(len(SDL_BUTTONS))
            ]
            axes = [device.get_axis(n) / _FULL_SCALE for n in range(SDL_AXES)]
            inputs.append(read_sdl_layout(pad, now, buttons, axes))
        return [given for given in inputs if given]

    def close(self) -> None:
        """Release every pad."""
        self._pads.clear()
        self._controller.quit()  # which `pygame.quit` forgets the second time
        self._pygame.quit()
        for name, value in self._environment.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value

    def _plug_in(self, index: int) -> None:
        try:
            joystick = self._pygame.joystick.Joystick(index)
            name = joystick.get_name()
            if self._controller.is_controller(index):
                self._pads[joystick.get_instance_id()] = self._controller.Controller(index), Pad()
                self._say(f"gamepad: {name}")
            else:
                self._say(
                    f"{name} is not used: SDL does not know its buttons. If it is a gamepad, put a "
                    f"mapping for {joystick.get_guid()} in SDL_GAMECONTROLLERCONFIG"
                )
        except self._pygame.error as error:  # gone again already, say
            self._say(f"a gamepad could not be opened: {error}")
