# The Unitree G1 with 23 joints, rev 1.0. Rows: left leg, right leg, waist, left arm, right arm.
# Limits are those of Unitree's robot description.
g1_23:
  dt: 0.005
  joint_names: [
    left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint,
    left_knee_joint, left_ankle_pitch_joint, left_ankle_roll_joint,
    right_hip_pitch_joint, right_hip_roll_joint, right_hip_yaw_joint,
    right_knee_joint, right_ankle_pitch_joint, right_ankle_roll_joint,
    waist_yaw_joint,
    left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint,
    left_elbow_joint, left_wrist_roll_joint,
    right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint,
    right_elbow_joint, right_wrist_roll_joint,
  ]
  sdk_slots: [
    0, 1, 2, 3, 4, 5,
    6, 7, 8, 9, 10, 11,
    12,
    15, 16, 17, 18, 19,
    22, 23, 24, 25, 26,
  ]
  default_dof_pos: [
    -0.312, 0.0, 0.0, 0.669, -0.363, 0.0,
    -0.312, 0.0, 0.0, 0.669, -0.363, 0.0,
    0.0,
    0.2, 0.2, 0.0, 0.6, 0.0,
    0.2, -0.2, 0.0, 0.6, 0.0,
  ]
  fixed_kp: [
    100.0, 100.0, 100.0, 150.0, 40.0, 40.0,
    100.0, 100.0, 100.0, 150.0, 40.0, 40.0,
    200.0,
    100.0, 100.0, 50.0, 50.0, 20.0,
    100.0, 100.0, 50.0, 50.0, 20.0,
  ]
  fixed_kd: [
    2.0, 2.0, 2.0, 4.0, 2.0, 2.0,
    2.0, 2.0, 2.0, 4.0, 2.0, 2.0,
    5.0,
    2.0, 2.0, 2.0, 2.0, 1.0,
    2.0, 2.0, 2.0, 2.0, 1.0,
  ]
  torque_limits: [
    88.0, 139.0, 88.0, 139.0, 50.0, 50.0,
    88.0, 139.0, 88.0, 139.0, 50.0, 50.0,
    88.0,
    25.0, 25.0, 25.0, 25.0, 25.0,
    25.0, 25.0, 25.0, 25.0, 25.0,
  ]
  speed_limits: [
    32.0, 20.0, 32.0, 20.0, 37.0, 37.0,
    32.0, 20.0, 32.0, 20.0, 37.0, 37.0,
    32.0,
    37.0, 37.0, 37.0, 37.0, 37.0,
    37.0, 37.0, 37.0, 37.0, 37.0,
  ]
  lower_limits: [
    -2.5307, -0.5236, -2.7576, -0.087267, -0.87267, -0.2618,
    -2.5307, -2.9671, -2.7576, -0.087267, -0.87267, -0.2618,
    -2.618,
    -3.0892, -1.5882, -2.618, -1.0472, -1.97222,
    -3.0892, -2.2515, -2.618, -1.0472, -1.97222,
  ]
  upper_limits: [
    2.8798, 2.9671, 2.7576, 2.8798, 0.5236, 0.2618,
    2.8798, 0.5236, 2.7576, 2.8798, 0.5236, 0.2618,
    2.618,
    2.6704, 2.2515, 2.618, 2.0944, 1.97222,
    2.6704, 1.5882, 2.618, 2.0944, 1.97222,
  ]
  isaac_lab_order: [
    0, 6, 12, 1, 7, 13, 18, 2, 8, 14, 19, 3, 9,
    15, 20, 4, 10, 16, 21, 5, 11, 17, 22,
  ]
