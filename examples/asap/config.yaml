# ASAP's CR7_level1 motion. Copy its model_191500.onnx beside this file.
# For another of its motions, change model_name and motion_length.
# It drives the 29-joint robot without the wrists. Rows: left leg, right leg, waist, left arm, right arm.
g1_29/asap:
  format_version: 1
  model_name: model_191500.onnx
  motion_length: 3.967
  dt: 0.005
  decimation: 4
  joint_mapping: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 22, 23, 24, 25]
  default_dof_pos: [
    -0.1, 0, 0, 0.3, -0.2, 0,
    -0.1, 0, 0, 0.3, -0.2, 0,
    0, 0, 0,
    0, 0, 0, 0,
    0, 0, 0, 0,
  ]
  rl_kp: [
    100, 100, 100, 200, 20, 20,
    100, 100, 100, 200, 20, 20,
    400, 400, 400,
    90, 60, 20, 60,
    90, 60, 20, 60,
  ]
  rl_kd: [
    2.5, 2.5, 2.5, 5, 0.2, 0.1,
    2.5, 2.5, 2.5, 5, 0.2, 0.1,
    5, 5, 5,
    2, 1, 0.4, 1,
    2, 1, 0.4, 1,
  ]
  held_joints:
    left_wrist_roll_joint: {q: 0, kp: 4, kd: 0.2}
    left_wrist_pitch_joint: {q: 0, kp: 4, kd: 0.2}
    left_wrist_yaw_joint: {q: 0, kp: 0, kd: 0.2}
    right_wrist_roll_joint: {q: 0, kp: 4, kd: 0.2}
    right_wrist_pitch_joint: {q: 0, kp: 4, kd: 0.2}
    right_wrist_yaw_joint: {q: 0, kp: 4, kd: 0.2}
  action_scale: 0.25
  clip_targets_lower: [
    -2.5307, -0.5236, -2.7576, -0.087267, -0.87267, -0.2618,
    -2.5307, -2.9671, -2.7576, -0.087267, -0.87267, -0.2618,
    -2.618, -0.52, -0.52,
    -3.0892, -1.5882, -2.618, -1.0472,
    -3.0892, -2.2515, -2.618, -1.0472,
  ]
  clip_targets_upper: [
    2.8798, 2.9671, 2.7576, 2.8798, 0.5236, 0.2618,
    2.8798, 0.5236, 2.7576, 2.8798, 0.5236, 0.2618,
    2.618, 0.52, 0.52,
    2.6704, 2.2515, 2.618, 2.0944,
    2.6704, 1.5882, 2.618, 2.0944,
  ]
  # The four previous frames lie in the middle of the present one.
  observations:
    - actions
    - ang_vel
    - dof_pos
    - dof_vel
    - {term: actions, history: [1, 2, 3, 4]}
    - {term: ang_vel, history: [1, 2, 3, 4]}
    - {term: dof_pos, history: [1, 2, 3, 4]}
    - {term: dof_vel, history: [1, 2, 3, 4]}
    - {term: gravity_vec, history: [1, 2, 3, 4]}
    - {term: RoboMimic_Deploy/phase, params: {start: 0}, history: [1, 2, 3, 4]}
    - gravity_vec
    - {term: RoboMimic_Deploy/phase, params: {start: 0}}
  observations_history_priority: term
  ang_vel_scale: 0.25
  dof_pos_scale: 1.0
  dof_vel_scale: 0.05
