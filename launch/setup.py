from setuptools import setup

setup(
    name="rlrun_ros",
    version="0.1.0",
    packages=["rlrun_ros"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/rlrun_ros"]),
        ("share/rlrun_ros", ["package.xml"]),
        ("share/rlrun_ros/launch", ["launch/robot.launch.py"]),
    ],
    entry_points={"console_scripts": ["robot = rlrun_ros:main"]},
)
