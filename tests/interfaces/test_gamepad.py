"""SDL's virtual joystick stands in for the device; all above it is the real thing."""

import ctypes
import json
import re
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from rlrun.cli.main import main
from rlrun.fsm.events import Event
from rlrun.interfaces.gamepad import Gamepads
from rlrun.recording.reader import Recording
from rlrun.runtime.mux import OperatorInput
from rlrun.runtime.operator_io import OperatorIO

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds SDL through /proc")
# SDL's own numbering, from SDL_gamecontroller.h.
BUTTONS = {"A": 0, "B": 1, "X": 2, "Y": 3, "Start": 6, "LB": 9, "RB": 10}
BUTTONS |= {"Up": 11, "Down": 12, "Left": 13, "Right": 14}
AXES = {"left_x": 0, "left_y": 1, "right_x": 2, "L2": 4, "R2": 5}


class VirtualPad:
    def __init__(self, mapped=True):
        library = re.search(r"/\S*libSDL2-2\S*", Path("/proc/self/maps").read_text())[0]
        self.sdl = ctypes.CDLL(library)
        self.sdl.SDL_JoystickOpen.restype = ctypes.c_void_p
        self.index = self.sdl.SDL_JoystickAttachVirtual(int(mapped), 6, 15, 1)
        self.handle = ctypes.c_void_p(self.sdl.SDL_JoystickOpen(self.index))
        self.move(L2=-1, R2=-1)

    def hold(self, chord=""):
        for name, number in BUTTONS.items():
            self.sdl.SDL_JoystickSetVirtualButton(self.handle, number, name in chord.split("+"))

    def move(self, **axes):
        for name, value in axes.items():
            self.sdl.SDL_JoystickSetVirtualAxis(self.handle, AXES[name], int(value * 32767))

    def unplug(self):
        self.sdl.SDL_JoystickDetachVirtual(self.index)


@pytest.fixture
def said():
    return []


@pytest.fixture
def pads(said):
    with closing(Gamepads(said.append)) as pads:
        yield pads


@pytest.fixture
def pad(pads):
    pad = VirtualPad()
    assert pads.poll(0) == []
    return pad


@pytest.mark.parametrize(
    ("chord", "event"),
    [
        ("A", Event.GET_UP),
        ("B", Event.GET_DOWN),
        ("X", Event.NAVIGATION),
        ("Start", Event.CONFIRM),
        ("RB+Up", Event.LOCOMOTION),
        ("RB+Left", Event.SKILL_2),
        ("LB+Right", Event.SKILL_7),
        ("RB+Y", Event.RESET),
        ("LB+X", Event.STOP),
    ],
)
def test_buttons(pads, pad, chord, event):
    pad.hold(chord)
    assert pads.poll(0) == [OperatorInput(event)]


def test_a_pulled_trigger_turns_b_into_a_stop(pads, pad):
    pad.move(L2=1)
    pad.hold("B")
    assert pads.poll(0) == [OperatorInput(Event.STOP)]


def test_a_stop_tapped_between_two_polls_counts(pads, pad):
    pad.hold("LB+RB")
    pad.sdl.SDL_JoystickUpdate()
    pad.hold()
    assert pads.poll(0) == [OperatorInput(Event.STOP)]


def test_sticks_and_unplugging(pads, pad):
    pad.move(left_x=0.08, left_y=-0.08)
    assert pads.poll(0) == []
    pad.move(left_y=-1, left_x=0.55, right_x=-1)  # forward, right, and turning left
    assert pads.poll(0)[0].sticks == pytest.approx((1, -0.5, 1), abs=1e-3)
    assert pads.can_stop
    pad.unplug()
    assert pads.poll(0) == [OperatorInput(sticks=(0, 0, 0))]
    assert not pads.can_stop


def test_a_button_held_while_plugging_in_is_no_press(pads):
    VirtualPad().hold("A")
    assert pads.poll(0) == pads.poll(0) == []
    assert pads.can_stop


def test_an_unknown_pad_is_told_and_not_used(pads, said):
    pad = VirtualPad(mapped=False)
    pads.poll(0)
    pad.hold("A")
    assert pads.poll(0) == []
    assert not pads.can_stop
    assert len(said) == 1
    assert "SDL_GAMECONTROLLERCONFIG" in said[0]


def test_sdl_prints_nothing_and_leaves_signals_alone():
    code = "from rlrun.interfaces.gamepad import *; Gamepads(id); os.kill(os.getpid(), 15)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, env={})
    assert (result.returncode, result.stdout, result.stderr) == (-signal.SIGTERM, b"", b"")


def test_a_gamepad_plays_the_whole_sequence(monkeypatch, tmp_path):
    def player():
        pad = VirtualPad()
        steps = [("", 0, 0.1), ("A", 0, 2.3), ("RB+Up", 0, 1), ("", -1, 3), ("", 0, 1.5)]
        for chord, stick, seconds in [*steps, ("RB+Down", 0, 30), ("B", 0, 4)]:
            pad.hold(chord)
            pad.move(left_y=stick)
            yield from [[]] * 3
            pad.hold()
            yield from [[]] * round(seconds / 0.02)
        yield [OperatorInput(Event.QUIT)]

    moves, poll = player(), OperatorIO.poll
    monkeypatch.setattr(OperatorIO, "poll", lambda self, now: next(moves) + poll(self, now))
    result, record = tmp_path / "run.json", tmp_path / "run.mcap"
    flags = ["--headless", "--fast", "--json", str(result), "--record", str(record)]
    assert main(["--robot", "g1_23", "--sim", "mujoco", *flags]) == 0
    states = " ".join(json.loads(result.read_text())["states"])
    assert states == "passive get_up locomotion dance locomotion get_down passive"
    ticks = np.concatenate([batch.ticks for batch in Recording(record).batches()])
    walking = ticks[ticks["velocity"][:, 0] > 0]
    assert walking["velocity"][:, 0] == pytest.approx(1.2)  # the top of the walk's range
    assert np.linalg.norm(walking["root_pos"][-1] - walking["root_pos"][0]) > 2
