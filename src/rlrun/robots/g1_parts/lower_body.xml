<!-- What the pelvis body holds below the waist. -->
<mujocoinclude>
  <freejoint name="floating_base_joint"/>
  <inertial mass="3.813" pos="0 0 -0.07605" diaginertia="0.010549 0.0093089 0.0079184" quat="1 0 -0.000399148 0"/>
  <geom class="light" type="ellipsoid" pos="0 0 -.085" size=".064 .068 .07"/>
  <geom class="dark" type="cylinder" fromto="0 0 -.05 0 0 .06" size=".046"/>
  <geom class="solid" name="pelvis" type="sphere" pos="0 0 -.085" size=".066"/>
  <body name="left_hip_pitch_link" pos="0 0.064452 -0.1027">
    <joint name="left_hip_pitch_joint" class="88Nm" axis="0 1 0" range="-2.5307 2.8798"/>
    <inertial mass="1.35" pos="0.002741 0.047791 -0.02606" diaginertia="0.00181517 0.00153422 0.00116212" quat="0.954862 0.293964 0.0302556 0.030122"/>
    <geom class="dark" type="cylinder" fromto="0 0 0 0 .05 0" size=".04"/>
    <geom class="dark" type="cylinder" fromto="-.04 .052 -.031 .036 .052 -.031" size=".047"/>
    <body name="left_hip_roll_link" pos="0 0.052 -0.030465" quat="0.996179 0 -0.0873386 0">
      <joint name="left_hip_roll_joint" class="139Nm" axis="1 0 0" range="-0.5236 2.9671"/>
      <inertial mass="1.52" pos="0.029812 -0.001045 -0.087934" diaginertia="0.00254986 0.00241169 0.00148755" quat="0.977808 -1.97119e-05 0.205576 -0.0403793"/>
      <geom class="light" fromto=".03 0 -.02 .025 0 -.115" size=".05"/>
      <geom class="solid" name="left_hip" fromto=".02 0 -.02 .025 0 -.1" size=".048"/>
      <body name="left_hip_yaw_link" pos="0.025001 0 -0.12412">
        <joint name="left_hip_yaw_joint" class="88Nm" axis="0 0 1" range="-2.7576 2.7576"/>
        <inertial mass="1.702" pos="-0.057709 -0.010981 -0.15078" diaginertia="0.00776166 0.00717575 0.00160139" quat="0.600598 0.15832 0.223482 0.751181"/>
        <geom class="light" type="ellipsoid" pos="-.012 0 -.015" euler="0 .22 0" size=".06 .05 .17"/>
        <geom class="light" fromto="-.03 0 -.06 -.074 0 -.172" size=".043"/>
        <geom class="dark" type="cylinder" fromto="-.078 -.044 -.177 -.078 .044 -.177" size=".026"/>
        <geom class="solid" name="left_thigh" fromto="-.01 0 -.03 -.075 0 -.172" size=".047"/>
        <body name="left_knee_link" pos="-0.078273 0.0021489 -0.17734" quat="0.996179 0 0.0873386 0">
          <joint name="left_knee_joint" class="139Nm" axis="0 1 0" range="-0.087267 2.8798"/>
          <inertial mass="1.932" pos="0.005457 0.003964 -0.12074" diaginertia="0.0113804 0.0112778 0.00146458" quat="0.923418 -0.0327699 0.0158246 0.382067"/>
          <geom class="light" type="ellipsoid" pos=".01 0 -.105" size=".052 .038 .15"/>
          <geom class="light" fromto=".003 0 -.15 0 0 -.285" size=".026"/>
          <geom class="solid" name="left_shin" fromto=".01 0 -.02 .005 0 -.24" size=".037"/>
          <body name="left_ankle_pitch_link" pos="0 -9.4445e-05 -0.30001">
            <joint name="left_ankle_pitch_joint" class="50Nm" axis="0 1 0" range="-0.87267 0.5236"/>
            <inertial mass="0.074" pos="-0.007269 0 0.011137" diaginertia="1.89e-05 1.40805e-05 6.9195e-06" quat="0.603053 0.369225 0.369225 0.603053"/>
            <body name="left_ankle_roll_link" pos="0 0 -0.017558">
              <joint name="left_ankle_roll_joint" class="50Nm" axis="1 0 0" range="-0.2618 0.2618"/>
              <inertial mass="0.608" pos="0.026505 0 -0.016425" diaginertia="0.00167218 0.0016161 0.000217621" quat="-0.000481092 0.728482 -0.000618967 0.685065"/>
              <geom class="dark" type="ellipsoid" pos=".025 0 -.008" size=".088 .036 .027"/>
              <geom class="dark" type="box" pos=".036 0 -.026" size=".068 .036 .009"/>
              <geom class="dark" type="cylinder" pos=".104 0 -.026" size=".036 .009"/>
              <geom class="dark" type="cylinder" pos="-.031 0 -.026" size=".036 .009"/>
              <geom class="sole" name="left_heel_outer" pos="-.05 .025 -.03"/>
              <geom class="sole" name="left_heel_inner" pos="-.05 -.025 -.03"/>
              <geom class="sole" name="left_toe_outer" pos=".12 .03 -.03"/>
              <geom class="sole" name="left_toe_inner" pos=".12 -.03 -.03"/>
              <geom class="instep" name="left_foot"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </body>
  <body name="right_hip_pitch_link" pos="0 -0.064452 -0.1027">
    <joint name="right_hip_pitch_joint" class="88Nm" axis="0 1 0" range="-2.5307 2.8798"/>
    <inertial mass="1.35" pos="0.002741 -0.047791 -0.02606" diaginertia="0.00181517 0.00153422 0.00116212" quat="0.954862 -0.293964 0.0302556 -0.030122"/>
    <geom class="dark" type="cylinder" fromto="0 0 0 0 -.05 0" size=".04"/>
    <geom class="dark" type="cylinder" fromto="-.04 -.052 -.031 .036 -.052 -.031" size=".047"/>
    <body name="right_hip_roll_link" pos="0 -0.052 -0.030465" quat="0.996179 0 -0.0873386 0">
      <joint name="right_hip_roll_joint" class="139Nm" axis="1 0 0" range="-2.9671 0.5236"/>
      <inertial mass="1.52" pos="0.029812 0.001045 -0.087934" diaginertia="0.00254986 0.00241169 0.00148755" quat="0.977808 1.97119e-05 0.205576 0.0403793"/>
      <geom class="light" fromto=".03 0 -.02 .025 0 -.115" size=".05"/>
      <geom class="solid" name="right_hip" fromto=".02 0 -.02 .025 0 -.1" size=".048"/>
      <body name="right_hip_yaw_link" pos="0.025001 0 -0.12412">
        <joint name="right_hip_yaw_joint" class="88Nm" axis="0 0 1" range="-2.7576 2.7576"/>
        <inertial mass="1.702" pos="-0.057709 0.010981 -0.15078" diaginertia="0.00776166 0.00717575 0.00160139" quat="0.751181 0.223482 0.15832 0.600598"/>
        <geom class="light" type="ellipsoid" pos="-.012 0 -.015" euler="0 .22 0" size=".06 .05 .17"/>
        <geom class="light" fromto="-.03 0 -.06 -.074 0 -.172" size=".043"/>
        <geom class="dark" type="cylinder" fromto="-.078 -.044 -.177 -.078 .044 -.177" size=".026"/>
        <geom class="solid" name="right_thigh" fromto="-.01 0 -.03 -.075 0 -.172" size=".047"/>
        <body name="right_knee_link" pos="-0.078273 -0.0021489 -0.17734" quat="0.996179 0 0.0873386 0">
          <joint name="right_knee_joint" class="139Nm" axis="0 1 0" range="-0.087267 2.8798"/>
          <inertial mass="1.932" pos="0.005457 -0.003964 -0.12074" diaginertia="0.011374 0.0112843 0.00146452" quat="0.923439 0.0345276 0.0116333 -0.382012"/>
          <geom class="light" type="ellipsoid" pos=".01 0 -.105" size=".052 .038 .15"/>
          <geom class="light" fromto=".003 0 -.15 0 0 -.285" size=".026"/>
          <geom class="solid" name="right_shin" fromto=".01 0 -.02 .005 0 -.24" size=".037"/>
          <body name="right_ankle_pitch_link" pos="0 9.4445e-05 -0.30001">
            <joint name="right_ankle_pitch_joint" class="50Nm" axis="0 1 0" range="-0.87267 0.5236"/>
            <inertial mass="0.074" pos="-0.007269 0 0.011137" diaginertia="1.89e-05 1.40805e-05 6.9195e-06" quat="0.603053 0.369225 0.369225 0.603053"/>
            <body name="right_ankle_roll_link" pos="0 0 -0.017558">
              <joint name="right_ankle_roll_joint" class="50Nm" axis="1 0 0" range="-0.2618 0.2618"/>
              <inertial mass="0.608" pos="0.026505 0 -0.016425" diaginertia="0.00167218 0.0016161 0.000217621" quat="0.000481092 0.728482 0.000618967 0.685065"/>
              <geom class="dark" type="ellipsoid" pos=".025 0 -.008" size=".088 .036 .027"/>
              <geom class="dark" type="box" pos=".036 0 -.026" size=".068 .036 .009"/>
              <geom class="dark" type="cylinder" pos=".104 0 -.026" size=".036 .009"/>
              <geom class="dark" type="cylinder" pos="-.031 0 -.026" size=".036 .009"/>
              <geom class="sole" name="right_heel_outer" pos="-.05 -.025 -.03"/>
              <geom class="sole" name="right_heel_inner" pos="-.05 .025 -.03"/>
              <geom class="sole" name="right_toe_outer" pos=".12 -.03 -.03"/>
              <geom class="sole" name="right_toe_inner" pos=".12 .03 -.03"/>
              <geom class="instep" name="right_foot"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </body>
</mujocoinclude>
