# GMT (zixuan417/humanoid-general-motion-tracking): a general tracker that looks 1.9 s ahead.
# It drives the 29-joint robot without the wrists. Rows: left leg, right leg, waist, both arms.
g1_29/gmt:
  format_version: 1
  model_name: pretrained.pt
  num_observations: 2154
  dt: 0.005
  decimation: 4
  joint_mapping: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 22, 23, 24, 25]
  default_dof_pos: [
    -0.2, 0, 0, 0.4, -0.2, 0,
    -0.2, 0, 0, 0.4, -0.2, 0,
    0, 0, 0,
    0, 0.4, 0, 1.2, 0, -0.4, 0, 1.2,
  ]
  rl_kp: [
    100, 100, 100, 150, 40, 40,
    100, 100, 100, 150, 40, 40,
    150, 150, 150,
    40, 40, 40, 40, 40, 40, 40, 40,
  ]
  rl_kd: [
    2, 2, 2, 4, 2, 2,
    2, 2, 2, 4, 2, 2,
    4, 4, 4,
    5, 5, 5, 5, 5, 5, 5, 5,
  ]
  action_scale: 0.5
  clip_actions_lower: -10
  clip_actions_upper: 10
  clip_last_action: false
  observations:
    - term: motion_height
      history: [0]
      group: future
      ahead: &steps [1, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80, 85, 90, 95]
    - {term: motion_roll_pitch, history: [0], group: future, ahead: *steps}
    - {term: motion_lin_vel, history: [0], group: future, ahead: *steps}
    - {term: motion_ang_vel, select: [2], history: [0], group: future, ahead: *steps}
    - {term: whole_body_tracking/motion_joint_pos, history: [0], group: future, ahead: *steps}
    - ang_vel
    - roll_pitch
    - dof_pos
    - dof_vel
    - actions
  observations_history: [0, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1]
  observations_history_priority: time
  ang_vel_scale: 0.25
  dof_pos_scale: 1
  dof_vel_scale: [  # it does not see the ankles' speeds
    0.05, 0.05, 0.05, 0.05, 0, 0,
    0.05, 0.05, 0.05, 0.05, 0, 0,
    0.05, 0.05, 0.05,
    0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05, 0.05,
  ]
  any_motion: true
  anchor_body: pelvis
  motion_sampling: linear
  motion_smoothing: 19
  motion_wrap: true
