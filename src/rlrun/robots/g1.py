"""Facts that hold for every G1. What differs by variant is in that variant's base.yaml.

The geometry repeats the MJCF, so that a policy can run without MuJoCo. Tests hold the two together.
"""

from __future__ import annotations

FULL, REDUCED = "g1_29", "g1_23"  # the standard variants; every joint of a G1 is one of FULL's
BY_JOINT_COUNT = {23: REDUCED, 29: FULL}  # whose columns a motion file has

SIDES = ("left", "right")
PELVIS, TORSO = "pelvis", "torso_link"
IMU_FRAME = "imu_in_pelvis"  # as in Unitree's URDF
IMU_POSITION = (0.04525, 0.0, -0.08339)  # in the pelvis, m
TORSO_POSITION = (-0.0039635, 0.0, 0.044)  # in the link that waist yaw turns, m
WAIST = ("waist_yaw_joint", "waist_roll_joint", "waist_pitch_joint")  # from pelvis to torso
FEET = ("left_ankle_roll_joint", "right_ankle_roll_joint")  # the joints that carry them
ARM_PARTS = ("shoulder", "elbow", "wrist")  # in the names of the joints that bear no weight
LEG_JOINTS = 6  # the left leg's come first, then the right leg's

SOLE_CENTRE = 0.035  # ahead of the ankle's roll joint, m
SOLE_DEPTH = 0.035  # below it, m
SOLE_HALF_LENGTH = 0.085  # m
SOLE_HALF_WIDTH = 0.03  # m
SOLE_HALF_TREAD = 0.0275  # half the mean distance between a sole's contact points across it, m
KNEE_LEVER = 0.318  # from the knee to the line from hip to ankle, per sin(knee / 2), m
STANDING_HEIGHT = 0.76  # of the pelvis, m
FALLEN_HEIGHT = 0.3  # a pelvis that is lower is on the ground, m
STRAIGHT_LEGS = 0.84  # from the soles to the torso's origin, m
MASS = 33.0  # kg

# A motor's casing and winding, °C. Unitree's SDK has optional checks that stop above HOT.
WARM = (75, 100)
HOT = (85, 120)
LOW_BATTERY = 20  # %, where those checks stop
RUNAWAY_SPEED = 35.0  # of any joint, rad/s
DAMPING_KD = 8.0  # N·m·s/rad, as in unitree_rl_gym
# Unitree's URDF allows these joints less torque than its MJCF, which the models follow.
DERATED_PARTS = ("ankle", "waist_roll", "waist_pitch")
DERATED_TORQUE = 35.0  # N·m
