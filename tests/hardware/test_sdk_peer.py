"""Against Unitree's own code, which a wrongly announced type would crash."""

import json
import os
import pty
import signal
import sys
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE
from types import SimpleNamespace

import numpy as np
import pytest
from hardware.rig import Lines, Run


@pytest.mark.skipif(not find_spec("unitree_interface"), reason="needs far-unitree-sdk")
def test_states_and_commands_cross_and_the_sdk_survives(net, tmp_path):
    script = Path(__file__).with_name("sdk_robot.py")
    peer = net.start([sys.executable, script], stdin=PIPE, stdout=PIPE)
    log, fitted = Lines(peer.stdout), ~np.isin(np.arange(29), [13, 14, 20, 21, 27, 28])

    def next_command(matching):
        while True:
            q, kp, kd = np.array(json.loads(log.until("command [").partition("command ")[2]))
            if matching(kp, kd):
                return q, kp

    log.until("ready")
    terminal, keyboard = pty.openpty()
    run = Run(SimpleNamespace(net=net, name="g1_23"), tmp_path, "--yes", stdin=keyboard)
    next_command(lambda kp, kd: not kp.any() and (kd == 8 * fitted).all())
    os.write(terminal, b"0")
    q, kp = next_command(lambda kp, kd: kp.any())
    assert ((kp > 0) == fitted).all()
    # get_up starts from the angles that were read.
    np.testing.assert_allclose(q, 0.01 * np.arange(29) * fitted, atol=0.05)
    assert run.finish(signal.SIGINT)[0] == 0
    next_command(lambda kp, kd: not kp.any())
    peer.stdin.close()
    assert peer.wait(30) == 0
