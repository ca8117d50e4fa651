# NVIDIA's decoupled controller (NVlabs/GR00T-WholeBodyControl): legs and waist, and free arms.
# Its code states no ranges of training, so those of height and waist are cautious ones.
# Rows: left leg, right leg, waist, left arm, right arm.
g1_29/decoupled_wbc:
  format_version: 1
  model_name: GR00T-WholeBodyControl-Walk.onnx
  standing_model: GR00T-WholeBodyControl-Balance.onnx
  standing_below: 0.05
  num_observations: 516
  dt: 0.005
  decimation: 4
  default_dof_pos: [
    -0.1, 0, 0, 0.3, -0.2, 0,
    -0.1, 0, 0, 0.3, -0.2, 0,
    0, 0, 0,
    0, 0, 0, 0, 0, 0, 0,
    0, 0, 0, 0, 0, 0, 0,
  ]
  rl_kp: [
    150, 150, 150, 200, 40, 40,
    150, 150, 150, 200, 40, 40,
    250, 250, 250,
    100, 100, 40, 40, 20, 20, 20,
    100, 100, 40, 40, 20, 20, 20,
  ]
  rl_kd: [
    2, 2, 2, 4, 2, 2,
    2, 2, 2, 4, 2, 2,
    5, 5, 5,
    5, 5, 2, 2, 2, 2, 2,
    5, 5, 2, 2, 2, 2, 2,
  ]
  action_joints: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
  action_scale: 0.25
  observations:
    - commands
    - {term: named_command, params: {name: height}}
    - {term: named_command, params: {name: waist}, select: [1, 2, 0]}  # roll, pitch, yaw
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
  named_commands:
    height: {default: 0.74, low: 0.4, high: 0.74, rate: 0.3}
    waist: {default: [0, 0, 0], low: [-0.5, -0.2, -0.2], high: [0.5, 0.2, 0.4], rate: 1}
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
