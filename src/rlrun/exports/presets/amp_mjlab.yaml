# AMP_mjlab, as ccrpRepo/wbc_fsm runs it: a walker that also gets up from any side.
# With each motor's armature and 20π rad/s: kp = armature·ω², kd = 4·armature·ω, and the action
# scale is a quarter of its effort over kp. Rows: left leg, right leg, waist, left arm, right arm.
g1_29/amp_mjlab:
  format_version: 1
  model_name: Unitree-G1-AMP-Flat_model_30000.onnx
  num_observations: 384
  dt: 0.005
  decimation: 4
  default_dof_pos: [
    -0.312, 0, 0, 0.669, -0.363, 0,
    -0.312, 0, 0, 0.669, -0.363, 0,
    0, 0, 0,
    0.2, 0.2, 0, 0.6, 0, 0, 0,
    0.2, -0.2, 0, 0.6, 0, 0, 0,
  ]
  rl_kp: [
    99.0984, 99.0984, 40.1792, 99.0984, 28.5012, 28.5012,
    99.0984, 99.0984, 40.1792, 99.0984, 28.5012, 28.5012,
    40.1792, 28.5012, 28.5012,
    14.2506, 14.2506, 14.2506, 14.2506, 14.2506, 8.6110, 8.6110,
    14.2506, 14.2506, 14.2506, 14.2506, 14.2506, 8.6110, 8.6110,
  ]
  rl_kd: [
    6.3088, 6.3088, 2.5579, 6.3088, 1.8144, 1.8144,
    6.3088, 6.3088, 2.5579, 6.3088, 1.8144, 1.8144,
    2.5579, 1.8144, 1.8144,
    0.9072, 0.9072, 0.9072, 0.9072, 0.9072, 0.5482, 0.5482,
    0.9072, 0.9072, 0.9072, 0.9072, 0.9072, 0.5482, 0.5482,
  ]
  action_scale: [
    0.350661, 0.350661, 0.547546, 0.350661, 0.438577, 0.438577,
    0.350661, 0.350661, 0.547546, 0.350661, 0.438577, 0.438577,
    0.547546, 0.438577, 0.438577,
    0.438577, 0.438577, 0.438577, 0.438577, 0.438577, 0.290325, 0.290325,
    0.438577, 0.438577, 0.438577, 0.438577, 0.438577, 0.290325, 0.290325,
  ]
  clip_actions_lower: -100
  clip_actions_upper: 100
  observations: [ang_vel, gravity_vec, commands, dof_pos, dof_vel, actions]
  observations_history: [3, 2, 1, 0]
  observations_history_priority: time
  observations_history_fill: first
  clip_obs: 100
  commands_scale: 1
  ang_vel_scale: 1
  dof_pos_scale: 1
  dof_vel_scale: 1
  command_ranges: [[-0.8, 1.0], [-1, 1], [-3.14, 3.14]]
  get_up_from: [back, front, left, right]
