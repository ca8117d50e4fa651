"""ros2 launch rlrun_ros robot.launch.py robot:=g1_29 real:=true interface:=eth0"""

from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from rlrun_ros import PARAMETERS

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in PARAMETERS.items()
    ]
    values = {
        name: ParameterValue(LaunchConfiguration(name), value_type=str) for name in PARAMETERS
    }
    node = Node(package="rlrun_ros", executable="robot", parameters=[values], output="screen")
    return LaunchDescription([*arguments, node])
