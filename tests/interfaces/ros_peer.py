"""An ordinary ROS node for the tests, in ROS's Python: it answers each line with a line of JSON."""

import json
import sys
import time

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, Vector3
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState, Joy
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import SetBool, Trigger

PATIENCE = 30
rclpy.init()
node = rclpy.create_node("peer")
twists = node.create_publisher(Twist, "cmd_vel", qos_profile_sensor_data)
joys = node.create_publisher(Joy, "joy", 10)
TOPICS = {
    "rlrun/state": (String, QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)),
    "joint_states": (JointState, 10),
    "imu": (Imu, qos_profile_sensor_data),
    "diagnostics": (DiagnosticArray, 10),
}


def spin_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        rclpy.spin_once(node, timeout_sec=0.02)


def plain(value):
    if hasattr(value, "get_fields_and_field_types"):
        return {name: getattr(value, name) for name in value.get_fields_and_field_types()}
    return value[0] if isinstance(value, bytes) else list(value)


def call(*names, data=None):
    """Several at once, if given several."""
    kind, fields = (Trigger, {}) if data is None else (SetBool, {"data": data})
    clients, futures = [node.create_client(kind, f"rlrun/{name}") for name in names], []
    spin_until(lambda: all(client.service_is_ready() for client in clients))
    for client in clients:
        time.sleep(0.2 * len(futures))
        futures.append(client.call_async(kind.Request(**fields)))
    spin_until(lambda: all(future.done() for future in futures))
    return [part for f in futures for part in (f.result().success, f.result().message)]


def hear(topic):
    """With a new subscription each time."""
    heard, (kind, qos) = [], TOPICS[topic]
    subscription = node.create_subscription(kind, topic, heard.append, qos)
    spin_until(lambda: heard)
    node.destroy_subscription(subscription)
    return heard[-1]


def repeat(publisher, message, seconds):
    spin_until(publisher.get_subscription_count)
    for _ in range(round(seconds * 20)):
        publisher.publish(message)
        time.sleep(0.05)


def drive(vx, wz, seconds):
    repeat(twists, Twist(linear=Vector3(x=vx), angular=Vector3(z=wz)), seconds)


def tell(topic, values, seconds):
    publisher = node.create_publisher(Float64MultiArray, f"rlrun/{topic}", 1)
    repeat(publisher, Float64MultiArray(data=values), seconds)


def joy(pressed, axes, buttons=21):
    repeat(joys, Joy(buttons=[int(n in pressed) for n in range(buttons)], axes=axes), 0.3)


for line in sys.stdin:
    function, arguments, keywords = json.loads(line)
    print("=", json.dumps(globals()[function](*arguments, **keywords), default=plain), flush=True)
