# HOMIE (InternRobotics/OpenHomie): legs with a height command, and free arms.
# The gains are those of its C++ motor process. The yaw scale is that of its training code.
# Rows: left leg, right leg, waist yaw, left arm, right arm.
g1_29/homie:
  format_version: 1
  model_name: deploy.onnx
  num_observations: 456
  dt: 0.005
  decimation: 4
  joint_mapping: [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,
    15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
  ]
  held_joints:
    waist_roll_joint: {q: 0, kp: 300, kd: 5}
    waist_pitch_joint: {q: 0, kp: 300, kd: 5}
  default_dof_pos: [
    -0.1, 0, 0, 0.3, -0.2, 0,
    -0.1, 0, 0, 0.3, -0.2, 0,
    0,
    0, 0, 0, 0, 0, 0, 0,
    0, 0, 0, 0, 0, 0, 0,
  ]
  rl_kp: [
    150, 150, 150, 300, 40, 40,
    150, 150, 150, 300, 40, 40,
    300,
    150, 150, 150, 100, 10, 10, 5,
    150, 150, 150, 100, 10, 10, 5,
  ]
  rl_kd: [
    2, 2, 2, 4, 2, 2,
    2, 2, 2, 4, 2, 2,
    5,
    4, 4, 4, 1, 0.5, 0.5, 0.5,
    4, 4, 4, 1, 0.5, 0.5, 0.5,
  ]
  action_joints: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
  action_scale: 0.25
  clip_actions_lower: -100
  clip_actions_upper: 100
  observations:
    - commands
    - {term: named_command, params: {name: height}}
    - ang_vel
    - gravity_vec
    - dof_pos
    - dof_vel
    - actions
  observations_history: [5, 4, 3, 2, 1, 0]
  observations_history_priority: time
  commands_scale: [2, 2, 0.5]
  ang_vel_scale: 0.5
  dof_pos_scale: 1
  dof_vel_scale: 0.05
  command_ranges: [[-0.8, 1.2], [-0.5, 0.5], [-0.8, 0.8]]
  named_commands:
    height: {default: 0.74, low: 0.24, high: 0.74, rate: 0.3, stands_below: 0.45}
    arms:
      default: [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
      low: [  # the joints' own ranges, but for swinging an arm into the body
        -3.0892, -0.3, -1.5, -1.0472, -1.9722, -1.6144, -1.6144,
        -3.0892, -2.2515, -2.618, -1.0472, -1.9722, -1.6144, -1.6144,
      ]
      high: [
        2.6704, 2.2515, 2.618, 2.0944, 1.9722, 1.6144, 1.6144,
        2.6704, 0.3, 1.5, 2.0944, 1.9722, 1.6144, 1.6144,
      ]
      rate: 3
      joints: [
        left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint,
        left_elbow_joint, left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint,
        right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint,
        right_elbow_joint, right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint,
      ]
