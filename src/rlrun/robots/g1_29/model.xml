<!-- The Unitree G1 with 29 joints, rev 1.0, on a flat floor. Frames, inertias and limits are
     the figures of Unitree's robot description; the shapes are rlrun's. -->
<mujoco model="g1_29">
  <include file="../g1_parts/common.xml"/>
  <worldbody>
    <body name="pelvis" pos="0 0 0.793">
      <include file="../g1_parts/lower_body.xml"/>
      <body name="waist_yaw_link">
        <joint name="waist_yaw_joint" class="88Nm" axis="0 0 1" range="-2.618 2.618"/>
        <inertial mass="0.214" pos="0.003494 0.000233 0.018034" diaginertia="0.000163531 0.000107714 0.000102205" quat="0.289697 0.591001 -0.337795 0.672821"/>
        <body name="waist_roll_link" pos="-0.0039635 0 0.044">
          <joint name="waist_roll_joint" class="50Nm" axis="1 0 0" range="-0.52 0.52"/>
          <inertial mass="0.086" pos="0 2.3e-05 0" diaginertia="8.245e-06 7.079e-06 6.339e-06" quat="0.5 0.5 -0.5 0.5"/>
          <body name="torso_link">
            <joint name="waist_pitch_joint" class="50Nm" axis="0 1 0" range="-0.52 0.52"/>
            <inertial mass="7.818" pos="0.00203158 0.000339683 0.184568" diaginertia="0.121847 0.109825 0.0273735" quat="0.999803 -6.03319e-05 0.0198256 0.00131986"/>
            <include file="../g1_parts/torso.xml"/>
            <body name="left_shoulder_pitch_link" pos="0.0039563 0.10022 0.24778" quat="0.990264 0.139201 1.38722e-05 -9.86868e-05">
              <joint name="left_shoulder_pitch_joint" class="25Nm" axis="0 1 0" range="-3.0892 2.6704"/>
              <inertial mass="0.718" pos="0 0.035892 -0.011628" diaginertia="0.000465864 0.000432842 0.000406394" quat="0.654152 0.0130458 -0.326267 0.68225"/>
              <geom class="dark" type="cylinder" fromto="0 -.01 0 0 .03 0" size=".038"/>
              <body name="left_shoulder_roll_link" pos="0 0.038 -0.013831" quat="0.990268 -0.139172 0 0">
                <joint name="left_shoulder_roll_joint" class="25Nm" axis="1 0 0" range="-1.5882 2.2515"/>
                <inertial mass="0.643" pos="-0.000227 0.00727 -0.063243" diaginertia="0.000691311 0.000618011 0.000388977" quat="0.701256 -0.0196223 -0.00710317 0.712604"/>
                <geom class="light" fromto="0 .003 -.002 0 .006 -.075" size=".04"/>
                <body name="left_shoulder_yaw_link" pos="0 0.00624 -0.1032">
                  <joint name="left_shoulder_yaw_joint" class="25Nm" axis="0 0 1" range="-2.618 2.618"/>
                  <inertial mass="0.734" pos="0.010773 -0.002949 -0.072009" diaginertia="0.00106187 0.00103217 0.000400661" quat="0.716879 -0.0964829 -0.0679942 0.687134"/>
                  <geom class="light" fromto="0 0 0 .012 0 -.07" size=".033"/>
                  <geom class="solid" name="left_upper_arm" fromto="0 0 .09 .013 0 -.08" size=".033"/>
                  <body name="left_elbow_link" pos="0.015783 0 -0.080518">
                    <joint name="left_elbow_joint" class="25Nm" axis="0 1 0" range="-1.0472 2.0944"/>
                    <inertial mass="0.6" pos="0.064956 0.004454 -0.010062" diaginertia="0.000443035 0.000421612 0.000259353" quat="0.541765 0.636132 0.388821 0.388129"/>
                    <geom class="dark" type="cylinder" size=".022 .036" zaxis="0 1 0"/>
                    <geom class="light" fromto=".025 0 -.01 .11 0 -.01" size=".031"/>
                    <geom class="solid" name="left_forearm" fromto=".01 0 -.01 .17 0 -.01" size=".03"/>
                    <body name="left_wrist_roll_link" pos="0.1 0.00188791 -0.01">
                      <joint name="left_wrist_roll_joint" class="25Nm" axis="1 0 0" range="-1.97222 1.97222"/>
                      <inertial mass="0.085445" pos="0.0171394 0.000537591 4.8864e-07" diaginertia="5.48211e-05 4.96646e-05 3.57798e-05" quat="0.575338 0.411667 -0.574906 0.411094"/>
                      <body name="left_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="left_wrist_pitch_joint" class="5Nm" axis="0 1 0" range="-1.61443 1.61443"/>
                        <inertial mass="0.48405" pos="0.0229999 -0.00111685 -0.00111658" diaginertia="0.000430353 0.000429873 0.000164648" quat="0.249998 0.661363 0.293036 0.643608"/>
                        <geom class="light" fromto="0 0 0 .055 0 0" size=".027"/>
                        <body name="left_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="left_wrist_yaw_joint" class="5Nm" axis="0 0 1" range="-1.61443 1.61443"/>
                          <inertial mass="0.254576" pos="0.0708244 0.000191745 0.00161742" diaginertia="0.000646113 0.000559993 0.000147566" quat="0.510571 0.526295 0.468078 0.493188"/>
                          <geom class="dark" type="ellipsoid" pos=".105 -.005 0" size=".068 .018 .04"/>
                          <geom class="dark" fromto=".06 -.005 .015 .105 -.015 .052" size=".011"/>
                          <geom class="solid" name="left_hand" fromto=".075 -.004 0 .14 -.012 0" size=".03"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
            <body name="right_shoulder_pitch_link" pos="0.0039563 -0.10021 0.24778" quat="0.990264 -0.139201 1.38722e-05 9.86868e-05">
              <joint name="right_shoulder_pitch_joint" class="25Nm" axis="0 1 0" range="-3.0892 2.6704"/>
              <inertial mass="0.718" pos="0 -0.035892 -0.011628" diaginertia="0.000465864 0.000432842 0.000406394" quat="0.68225 -0.326267 0.0130458 0.654152"/>
              <geom class="dark" type="cylinder" fromto="0 .01 0 0 -.03 0" size=".038"/>
              <body name="right_shoulder_roll_link" pos="0 -0.038 -0.013831" quat="0.990268 0.139172 0 0">
                <joint name="right_shoulder_roll_joint" class="25Nm" axis="1 0 0" range="-2.2515 1.5882"/>
                <inertial mass="0.643" pos="-0.000227 -0.00727 -0.063243" diaginertia="0.000691311 0.000618011 0.000388977" quat="0.712604 -0.00710317 -0.0196223 0.701256"/>
                <geom class="light" fromto="0 -.003 -.002 0 -.006 -.075" size=".04"/>
                <body name="right_shoulder_yaw_link" pos="0 -0.00624 -0.1032">
                  <joint name="right_shoulder_yaw_joint" class="25Nm" axis="0 0 1" range="-2.618 2.618"/>
                  <inertial mass="0.734" pos="0.010773 0.002949 -0.072009" diaginertia="0.00106187 0.00103217 0.000400661" quat="0.687134 -0.0679942 -0.0964829 0.716879"/>
                  <geom class="light" fromto="0 0 0 .012 0 -.07" size=".033"/>
                  <geom class="solid" name="right_upper_arm" fromto="0 0 .09 .013 0 -.08" size=".033"/>
                  <body name="right_elbow_link" pos="0.015783 0 -0.080518">
                    <joint name="right_elbow_joint" class="25Nm" axis="0 1 0" range="-1.0472 2.0944"/>
                    <inertial mass="0.6" pos="0.064956 -0.004454 -0.010062" diaginertia="0.000443035 0.000421612 0.000259353" quat="0.388129 0.388821 0.636132 0.541765"/>
                    <geom class="dark" type="cylinder" size=".022 .036" zaxis="0 1 0"/>
                    <geom class="light" fromto=".025 0 -.01 .11 0 -.01" size=".031"/>
                    <geom class="solid" name="right_forearm" fromto=".01 0 -.01 .17 0 -.01" size=".03"/>
                    <body name="right_wrist_roll_link" pos="0.1 -0.00188791 -0.01">
                      <joint name="right_wrist_roll_joint" class="25Nm" axis="1 0 0" range="-1.97222 1.97222"/>
                      <inertial mass="0.085445" pos="0.0171394 -0.000537591 4.8864e-07" diaginertia="5.48211e-05 4.96646e-05 3.57798e-05" quat="0.411667 0.575338 -0.411094 0.574906"/>
                      <body name="right_wrist_pitch_link" pos="0.038 0 0">
                        <joint name="right_wrist_pitch_joint" class="5Nm" axis="0 1 0" range="-1.61443 1.61443"/>
                        <inertial mass="0.48405" pos="0.0229999 0.00111685 -0.00111658" diaginertia="0.000430353 0.000429873 0.000164648" quat="0.643608 0.293036 0.661363 0.249998"/>
                        <geom class="light" fromto="0 0 0 .055 0 0" size=".027"/>
                        <body name="right_wrist_yaw_link" pos="0.046 0 0">
                          <joint name="right_wrist_yaw_joint" class="5Nm" axis="0 0 1" range="-1.61443 1.61443"/>
                          <inertial mass="0.254576" pos="0.0708244 -0.000191745 0.00161742" diaginertia="0.000646113 0.000559993 0.000147566" quat="0.493188 0.468078 0.526295 0.510571"/>
                          <geom class="dark" type="ellipsoid" pos=".105 .005 0" size=".068 .018 .04"/>
                          <geom class="dark" fromto=".06 .005 .015 .105 .015 .052" size=".011"/>
                          <geom class="solid" name="right_hand" fromto=".075 .004 0 .14 .012 0" size=".03"/>
                        </body>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
