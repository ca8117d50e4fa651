"""A 23-joint robot on Unitree's C++ SDK. It prints the commands that pass the SDK's CRC check."""

import json
import select
import sys
import time

import unitree_interface as sdk

robot = sdk.UnitreeInterface("lo", sdk.RobotType.G1, sdk.MessageType.HG)
robot.enable_motion_switcher_responder()
state = sdk.LowState(29)
state.mode_machine = 4
state.imu.quat = [1, 0, 0, 0]
state.motor.q = [0.01 * slot for slot in range(29)]
print("ready", flush=True)
gains = None
while not select.select([sys.stdin], [], [], 0.002)[0]:
    state.tick = int(time.monotonic() * 1000) % 2**32
    robot.publish_low_state(state)
    command = robot.read_incoming_command()
    if gains != (command.kp, command.kd):
        gains = command.kp, command.kd
        print("command", json.dumps([command.q_target, *gains]), flush=True)
