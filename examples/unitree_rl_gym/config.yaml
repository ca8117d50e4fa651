# The G1 walker of unitree_rl_gym. Copy its motion.pt beside this file.
# The network is an LSTM that drives the legs; the waist and arms are held.
g1_29/unitree_rl_gym:
  format_version: 1
  model_name: motion.pt
  dt: 0.005
  decimation: 4
  joint_mapping: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
  default_dof_pos: [-0.1, 0, 0, 0.3, -0.2, 0, -0.1, 0, 0, 0.3, -0.2, 0]
  rl_kp: [100, 100, 100, 150, 40, 40, 100, 100, 100, 150, 40, 40]
  rl_kd: [2, 2, 2, 4, 2, 2, 2, 2, 2, 4, 2, 2]
  action_scale: 0.25
  observations:
    - ang_vel
    - gravity_vec
    - commands
    - dof_pos
    - dof_vel
    - actions
    - {term: gait_phase, params: {period: 0.8, start: 1}}
  ang_vel_scale: 0.25
  commands_scale: [2.0, 2.0, 0.25]
  dof_pos_scale: 1.0
  dof_vel_scale: 0.05
  command_ranges: [[-0.8, 0.8], [-0.5, 0.5], [-1.57, 1.57]]
  # The producer's own gains. It trained with a rigid upper body, and walks better with waist kd 10.
  held_joints:
    waist_yaw_joint: {q: 0, kp: 300, kd: 3}
    waist_roll_joint: {q: 0, kp: 300, kd: 3}
    waist_pitch_joint: {q: 0, kp: 300, kd: 3}
    left_shoulder_pitch_joint: {q: 0, kp: 100, kd: 2}
    left_shoulder_roll_joint: {q: 0, kp: 100, kd: 2}
    left_shoulder_yaw_joint: {q: 0, kp: 50, kd: 2}
    left_elbow_joint: {q: 0, kp: 50, kd: 2}
    left_wrist_roll_joint: {q: 0, kp: 20, kd: 1}
    left_wrist_pitch_joint: {q: 0, kp: 20, kd: 1}
    left_wrist_yaw_joint: {q: 0, kp: 20, kd: 1}
    right_shoulder_pitch_joint: {q: 0, kp: 100, kd: 2}
    right_shoulder_roll_joint: {q: 0, kp: 100, kd: 2}
    right_shoulder_yaw_joint: {q: 0, kp: 50, kd: 2}
    right_elbow_joint: {q: 0, kp: 50, kd: 2}
    right_wrist_roll_joint: {q: 0, kp: 20, kd: 1}
    right_wrist_pitch_joint: {q: 0, kp: 20, kd: 1}
    right_wrist_yaw_joint: {q: 0, kp: 20, kd: 1}
