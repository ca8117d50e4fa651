<!-- The shapes of torso_link: chest, back and head. -->
<mujocoinclude>
  <geom class="light" type="ellipsoid" pos=".008 0 .17" size=".078 .106 .15"/>
  <geom class="light" type="capsule" fromto=".006 -.045 .24 .006 .045 .24" size=".07"/>
  <geom class="light" type="capsule" fromto=".004 -.025 .07 .004 .025 .07" size=".06"/>
  <geom class="dark" type="box" pos="-.045 0 .17" size=".028 .055 .075"/>
  <geom class="dark" type="cylinder" fromto="0 0 .29 .004 0 .36" size=".032"/>
  <geom class="dark" type="ellipsoid" pos=".004 0 .408" size=".07 .068 .079"/>
  <geom class="light" type="ellipsoid" pos=".042 0 .402" size=".034 .056 .062" material="glow"/>
  <geom class="dark" type="ellipsoid" pos=".046 0 .402" size=".035 .052 .058" material="visor"/>
  <geom class="solid" name="torso_left" fromto=".008 .033 .07 .008 .033 .235" size=".073"/>
  <geom class="solid" name="torso_right" fromto=".008 -.033 .07 .008 -.033 .235" size=".073"/>
  <geom class="solid" name="head" type="sphere" pos=".006 0 .412" size=".074"/>
</mujocoinclude>
