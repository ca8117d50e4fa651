# MuJoCo Playground's G1 joystick policy. Copy its g1_policy.onnx beside this file.
# Joints are in SDK order. Rows: left leg, right leg, waist, left arm, right arm.
g1_29/mujoco_playground:
  format_version: 1
  model_name: g1_policy.onnx
  dt: 0.005
  decimation: 4
  default_dof_pos: [
    -0.312, 0, 0, 0.669, -0.363, 0,
    -0.312, 0, 0, 0.669, -0.363, 0,
    0, 0, 0.073,
    0.2, 0.2, 0, 0.6, 0, 0, 0,
    0.2, -0.2, 0, 0.6, 0, 0, 0,
  ]
  rl_kp: [
    75, 75, 75, 75, 20, 2,
    75, 75, 75, 75, 20, 2,
    75, 75, 75,
    75, 75, 75, 75, 2, 2, 2,
    75, 75, 75, 75, 2, 2, 2,
  ]
  rl_kd: [
    2, 2, 2, 2, 1, 0.2,
    2, 2, 2, 2, 1, 0.2,
    2, 2, 2,
    2, 2, 2, 2, 0.2, 0.2, 0.2,
    2, 2, 2, 2, 0.2, 0.2, 0.2,
  ]
  action_scale: 0.5
  observations:
    # The velocity at the IMU, which no sensor gives: rlrun estimates it.
    - {term: lin_vel, params: {point: [0.04525, 0, -0.08339]}}
    - ang_vel
    - gravity_vec
    - commands
    - dof_pos
    - dof_vel
    - actions
    - {term: feet_phase, params: {period: 0.66666667}} # 1.5 Hz
  lin_vel_scale: 1.0
  ang_vel_scale: 1.0
  commands_scale: 1.0
  dof_pos_scale: 1.0
  dof_vel_scale: 1.0
  command_ranges: [[-1.0, 1.0], [-0.5, 0.5], [-1.0, 1.0]]
