<!-- The shapes of torso_link: chest, back and head. -->
<mujocoinclude>
  <geom class="light" fromto=".006 .028 .06 .006 .04 .243" size=".068"/>
  <geom class="light" fromto=".006 -.028 .06 .006 -.04 .243" size=".068"/>
  <geom class="light" fromto=".006 -.04 .243 .006 .04 .243" size=".068"/>
  <geom class="light" fromto=".006 -.028 .06 .006 .028 .06" size=".068"/>
  <geom class="light" type="box" pos=".006 0 .152" size=".068 .036 .092"/>
  <geom class="dark" type="box" pos="-.045 0 .16" size=".022 .042 .07"/>
  <geom class="dark" type="cylinder" fromto="0 0 .29 .004 0 .36" size=".032"/>
  <geom class="dark" type="ellipsoid" pos=".004 0 .408" size=".07 .068 .079"/>
  <geom class="light" type="ellipsoid" pos=".04 0 .402" size=".034 .056 .064" material="glow"/>
  <geom class="dark" type="ellipsoid" pos=".044 0 .402" size=".035 .053 .061" material="visor"/>
  <geom class="solid" name="torso_left" fromto=".008 .033 .07 .008 .033 .235" size=".073"/>
  <geom class="solid" name="torso_right" fromto=".008 -.033 .07 .008 -.033 .235" size=".073"/>
  <geom class="solid" name="head" type="sphere" pos=".006 0 .412" size=".074"/>
</mujocoinclude>
