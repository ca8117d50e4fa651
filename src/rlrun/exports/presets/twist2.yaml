# TWIST2 (amazon-far/TWIST2): a general tracker. In its own folder, its g1.yaml is laid over this.
# Rows: left leg, right leg, waist, left arm, right arm.
g1_29/twist2:
  format_version: 1
  model_name: twist2_1017_20k.onnx
  num_observations: 1432
  dt: 0.005
  decimation: 4
  default_dof_pos: [
    -0.2, 0, 0, 0.4, -0.2, 0,
    -0.2, 0, 0, 0.4, -0.2, 0,
    0, 0, 0,
    0, 0.4, 0, 1.2, 0, 0, 0,
    0, -0.4, 0, 1.2, 0, 0, 0,
  ]
  rl_kp: [
    100, 100, 100, 150, 40, 40,
    100, 100, 100, 150, 40, 40,
    150, 150, 150,
    40, 40, 40, 40, 20, 20, 20,
    40, 40, 40, 40, 20, 20, 20,
  ]
  rl_kd: [
    2, 2, 2, 4, 2, 2,
    2, 2, 2, 4, 2, 2,
    4, 4, 4,
    5, 5, 5, 5, 1, 1, 1,
    5, 5, 5, 5, 1, 1, 1,
  ]
  action_scale: 0.5
  clip_actions_lower: -10
  clip_actions_upper: 10
  clip_last_action: false
  observations:
    - {term: motion_lin_vel, select: [0, 1], ahead: 1}
    - {term: motion_height, ahead: 1}
    - {term: motion_roll_pitch, ahead: 1}
    - {term: motion_ang_vel, select: [2], ahead: 1}
    - {term: whole_body_tracking/motion_joint_pos, ahead: 1}
    - ang_vel
    - roll_pitch
    - dof_pos
    - dof_vel
    - actions
    - {term: motion_lin_vel, select: [0, 1], ahead: 1, history: [0], group: again}
    - {term: motion_height, ahead: 1, history: [0], group: again}
    - {term: motion_roll_pitch, ahead: 1, history: [0], group: again}
    - {term: motion_ang_vel, select: [2], ahead: 1, history: [0], group: again}
    - {term: whole_body_tracking/motion_joint_pos, ahead: 1, history: [0], group: again}
  observations_history: [0, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1]
  observations_history_priority: time
  ang_vel_scale: 0.25
  dof_pos_scale: 1
  dof_vel_scale: [  # it does not see the ankles' speeds
    0.05, 0.05, 0.05, 0.05, 0, 0,
    0.05, 0.05, 0.05, 0.05, 0, 0,
    0.05, 0.05, 0.05,
    0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05,
    0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05,
  ]
  any_motion: true
  stand_height: 0.8
  anchor_body: pelvis
  motion_sampling: linear
  motion_velocity: central
