<!-- Motors, materials, contact rules and the floor, for every G1. -->
<mujocoinclude>
  <compiler angle="radian"/>
  <option timestep="0.0025" integrator="implicitfast"/>

  <default>
    <default class="motor">
      <joint frictionloss="0.1"/>
      <default class="139Nm"><joint armature="0.0251019" actuatorfrcrange="-139 139"/></default>
      <default class="88Nm"><joint armature="0.0101775" actuatorfrcrange="-88 88"/></default>
      <default class="50Nm"><joint armature="0.0072195" actuatorfrcrange="-50 50"/></default>
      <default class="25Nm"><joint armature="0.0036097" actuatorfrcrange="-25 25"/></default>
      <default class="5Nm"><joint armature="0.00425" actuatorfrcrange="-5 5"/></default>
    </default>
    <default class="light">
      <geom group="2" type="capsule" contype="0" conaffinity="0" material="light"/>
      <default class="dark"><geom material="dark"/></default>
    </default>
    <default class="solid">
      <geom group="3" type="capsule" rgba=".9 .4 .2 .5"/>
      <default class="sole"><geom type="sphere" size=".005" conaffinity="0"/></default>
      <default class="instep"><geom fromto="-.035 0 0 .11 0 0" size=".03"/></default>
    </default>
  </default>

  <asset>
    <material name="light" rgba=".78 .79 .82 1" specular=".5" shininess=".5"/>
    <material name="dark" rgba=".16 .17 .19 1" specular=".3" shininess=".4"/>
    <material name="visor" rgba=".02 .02 .04 1" specular="1" shininess=".9"/>
    <material name="glow" rgba=".1 .5 1 1" emission=".8"/>
    <texture type="skybox" builtin="gradient" rgb1=".36 .48 .64" rgb2=".74 .8 .86" width="32"/>
    <texture name="floor" type="2d" builtin="checker" rgb1=".36 .42 .5" rgb2=".32 .38 .46" width="128" height="128"/>
    <material name="floor" texture="floor" texuniform="true" texrepeat="2 2" specular="0"/>
  </asset>

  <visual>
    <headlight ambient=".35 .35 .35" diffuse=".4 .4 .4" specular=".1 .1 .1"/>
    <rgba haze=".55 .64 .75 1"/>
  </visual>

  <worldbody>
    <light directional="true" pos="1 1 4" dir="-.3 -.3 -1" diffuse=".5 .5 .5"/>
    <geom name="floor" type="plane" size="0 0 1" material="floor"/>
  </worldbody>

  <contact>
    <!-- These overlap at the joints between them. -->
    <exclude body1="pelvis" body2="left_hip_roll_link"/>
    <exclude body1="pelvis" body2="right_hip_roll_link"/>
    <exclude body1="left_knee_link" body2="left_ankle_roll_link"/>
    <exclude body1="right_knee_link" body2="right_ankle_roll_link"/>
  </contact>
</mujocoinclude>
