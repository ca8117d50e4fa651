"""The ROS 2 node. It runs in ROS's Python, and so imports nothing of rlrun but the channel."""

from __future__ import annotations

import itertools
import math
import queue
import re
import time
from functools import partial
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Twist
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future
from sensor_msgs.msg import Imu, JointState, Joy
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import SetBool, Trigger

from rlrun.child import Message, Parent

WAITING = "waiting"  # the state until rlrun is in control
_FRAME = "frame"  # the command that carries a stream
_BEAT_S = 0.2
_STALE_S = 1.0
_ANSWER_S = 15.0  # longer than rlrun's own patience: for when that is held up
_SLOW = 0.9  # of the loop's rate
_LEGAL_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9])*")
_OK, _WARN, _ERROR, _STALE = (
    getattr(DiagnosticStatus, n) for n in ("OK", "WARN", "ERROR", "STALE")
)


class Bridge:
    """The node's topics and services, and their way to and from the run."""

    def __init__(self, node: Node, parent: Parent) -> None:
        self._node = node
        self._parent = parent
        self._settings = parent.settings
        self._tick: Message = {"state": WAITING, "fault": "", "navigating": False}
        self._health: Message = {}
        self._tick_at = -math.inf
        self._calls: dict[int, tuple[Future, float]] = {}
        self._tickets = itertools.count()

        # A reliable publisher and a best-effort subscriber each match a peer of either kind.
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._states = node.create_publisher(String, "~/state", latched)
        self._joints = node.create_publisher(JointState, "joint_states", 10)
        self._imu = node.create_publisher(Imu, "imu", 10)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        any_peer = partial(QoSProfile, reliability=ReliabilityPolicy.BEST_EFFORT)
        node.create_subscription(Twist, "cmd_vel", self._on_twist, any_peer(depth=1))
        node.create_subscription(Joy, "joy", self._on_joy, any_peer(depth=10))
        for name in self._settings["commands"]:
            if _LEGAL_NAME.fullmatch(name):
                topic = "~/stream" if name == _FRAME else f"~/command/{name}"
                take = partial(self._on_command, name)
                node.create_subscription(Float64MultiArray, topic, take, any_peer(depth=1))
        self._offer_services()
        self._states.publish(String(data=WAITING))

        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._wake = node.create_guard_condition(self.drain)
        node.create_timer(_BEAT_S, self.beat)
        node.create_timer(1.0, self._diagnose)

    def post(self, message: Message) -> None:
        """From the channel's thread."""
        self._inbox.put(message)
        self._wake.trigger()

    def beat(self) -> None:
        """Runs on the executor, so it is heard only while the stop service would be."""
        self._parent.send(attended=True)
        for ticket, (_, deadline) in tuple(self._calls.items()):
            if time.monotonic() > deadline:
                self._settle(ticket, False, "rlrun did not answer")

    def drain(self) -> None:
        """Publish and answer what the run has sent."""
        newest = None
        answers = []
        while not self._inbox.empty():
            message = self._inbox.get()
            self._health = message.get("health", self._health)
            answers += [message["answer"]] if "answer" in message else []
            if "tick" in message:
                newest = message["tick"]
                if newest["state"] != self._tick["state"]:
                    self._states.publish(String(data=newest["state"]))
                self._tick = newest
                self._tick_at = time.monotonic()
        if newest:
            self._publish(newest)
        for answer in answers:
            self._settle(*answer)

    def _offer_services(self) -> None:
        names = ["stop", "get_up", "locomotion", "get_down", "confirm", "next", "previous", "play"]
        names += ["stream"] if _FRAME in self._settings["commands"] else []
        names += [] if self._settings["hardware"] else ["reset"]
        requests = {name: name for name in names}
        for number, name in enumerate(self._settings["skills"], 1):
            requests[name if _LEGAL_NAME.fullmatch(name) else f"skill_{number}"] = name
        offer = partial(self._node.create_service, callback_group=ReentrantCallbackGroup())
        for service, name in requests.items():
            offer(Trigger, f"~/{service}", self._server(name))
        offer(SetBool, "~/navigation", self._server("navigation"))

    def _server(self, name: str) -> Any:
        async def serve(request: Any, response: Any) -> Any:
            """A coroutine, so that a stop need not queue behind a skill that is yet to begin."""
            ticket = next(self._tickets)
            answer = Future()
            self._calls[ticket] = answer, time.monotonic() + _ANSWER_S
            switch = (" on" if request.data else " off") if name == "navigation" else ""
            self._parent.send(request=name + switch, ticket=ticket)
            response.success, response.message = await answer
            return response

        return serve

    def _settle(self, ticket: int, success: bool, reason: str) -> None:
        if ticket in self._calls:
            self._calls.pop(ticket)[0].set_result((success, reason))

    def _on_twist(self, twist: Twist) -> None:
        self._parent.send(velocity=(twist.linear.x, twist.linear.y, twist.angular.z))

    def _on_command(self, name: str, array: Float64MultiArray) -> None:
        self._parent.send(command=name, values=list(array.data[:1000]))

    def _on_joy(self, joy: Joy) -> None:
        self._parent.send(buttons=list(joy.buttons[:64]), axes=list(joy.axes[:64]))

    def _publish(self, tick: Message) -> None:
        joints = JointState(name=self._settings["joints"], position=tick["q"])
        joints.velocity = tick["dq"]
        if not math.isnan(tick["tau"][0]):
            joints.effort = tick["tau"]
        imu = Imu()  # a covariance of zeros means unknown
        imu.header.stamp = joints.header.stamp = self._node.get_clock().now().to_msg()
        imu.header.frame_id = self._settings["imu_frame"]
        quat = imu.orientation
        gyro = imu.angular_velocity
        accel = imu.linear_acceleration
        quat.w, quat.x, quat.y, quat.z = tick["quat"]
        gyro.x, gyro.y, gyro.z = tick["gyro"]
        accel.x, accel.y, accel.z = tick["accel"]
        self._joints.publish(joints)
        self._imu.publish(imu)

    def _diagnose(self) -> None:
        tick = self._tick
        health = self._health
        level, summary = (_ERROR, tick["fault"]) if tick["fault"] else (_OK, tick["state"])
        values = {"state": tick["state"], "navigation": tick["navigating"]}
        reports = {"state": (level, summary, values)}
        if health:
            values = {"rate (Hz)": f"{health['rate']:.1f}"}
            for name, seconds in zip(("median", "worst"), health.get("latency", ()), strict=False):
                values[f"{name} latency (ms)"] = f"{seconds * 1e3:.3f}"
            slow = health["rate"] < _SLOW * self._settings["rate"]
            reports["loop"] = (_WARN, "slow", values) if slow else (_OK, "on time", values)
        if "temperature" in health:
            values = {}
            warm = []
            for joint, pair in zip(self._settings["joints"], health["temperature"], strict=True):
                values[f"{joint} casing (C)"], values[f"{joint} winding (C)"] = pair
                if any(
                    now >= limit for now, limit in zip(pair, self._settings["warm"], strict=True)
                ):
                    warm.append(joint)
            summary = f"warm: {', '.join(warm)}" if warm else "cool"
            reports["motors"] = (_WARN if warm else _OK, summary, values)
        if "battery" in health:
            low = health["battery"] < self._settings["low_battery"]
            values = {"charge (%)": f"{health['battery']:.0f}"}
            reports["battery"] = (_WARN, "low", values) if low else (_OK, "charged", values)

        stale = time.monotonic() - self._tick_at > _STALE_S
        array = DiagnosticArray()
        array.header.stamp = self._node.get_clock().now().to_msg()
        array.status = [
            DiagnosticStatus(
                level=_STALE if stale else level,
                name=f"{self._node.get_name()}: {topic}",
                message=summary,
                hardware_id=self._settings["robot"],
                values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
            )
            for topic, (level, summary, values) in reports.items()
        ]
        self._diagnostics.publish(array)


def main() -> None:
    """Spin until the run ends."""
    parent = Parent()
    arguments = ["rlrun", "--ros-args", *parent.settings["ros_args"]]
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    node = Node("rlrun")
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    bridge = Bridge(node, parent)
    parent.listen(bridge.post)
    bridge.beat()
    while not parent.gone.is_set():
        executor.spin_once(_BEAT_S)
    bridge.drain()
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main()
