"""The G1's DDS types and topics, on cyclonedds 0.10.2 to 11."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any, NamedTuple, cast

import numpy as np

from rlrun.errors import InputError, bad_input
from rlrun.robots.unitree import wire
from rlrun.robots.unitree.network import Network

try:
    from cyclonedds import builtin, core, idl
    from cyclonedds.domain import Domain, DomainParticipant
    from cyclonedds.idl import types
    from cyclonedds.idl.annotations import autoid, final
    from cyclonedds.pub import DataWriter
    from cyclonedds.qos import Policy, Qos
    from cyclonedds.sub import DataReader
    from cyclonedds.topic import Topic
except Exception as error:  # a missing C library raises the binding's own type
    raise InputError(
        f"cyclonedds does not load ({error}): `pip install cyclonedds`, "
        "or on a Jetson build it as docs/hardware.md describes"
    ) from None

STATE, COMMAND = "rt/lowstate", "rt/lowcmd"
BATTERY = "rt/lf/bmsstate"
REQUEST, RESPONSE = "rt/api/motion_switcher/request", "rt/api/motion_switcher/response"

# Version 11 announces `uint8` as a kind that crashes peers on 0.10, such as the robot's services.
_BYTE: Any = getattr(types, "byte", types.uint8)
_ARRAY: Any = types.array
_BYTES = cast(Any, types.sequence)[_BYTE]
_SCALARS = {
    "|u1": _BYTE,
    "<i2": types.int16,
    "<u2": types.uint16,
    "<i4": types.int32,
    "<u4": types.uint32,
    "<f4": types.float32,
}
_NAMES = {
    wire.MOTOR_CMD: "MotorCmd_",
    wire.LOW_CMD: "LowCmd_",
    wire.MOTOR_STATE: "MotorState_",
    wire.IMU_STATE: "IMUState_",
    wire.LOW_STATE: "LowState_",
    wire.BMS_STATE: "BmsState_",
}


def _struct(package: str, name: str, fields: dict[str, Any], **options: Any) -> Any:
    struct = idl.make_idl_struct(name, f"{package}.msg.dds_.{name}", fields, **options)
    return final(autoid("sequential")(struct))


def _from_layout(layout: np.dtype[Any]) -> Any:
    if layout.subdtype:
        return _ARRAY[_from_layout(layout.base), layout.shape[0]]
    if not layout.names:
        return _SCALARS[layout.str]
    fields = {name: _from_layout(layout[name]) for name in layout.names}
    struct = _struct("unitree_hg", _NAMES[layout], fields, dataclassify=False)
    # A sample only carries `data`, its bytes: the binding's own serializer costs 500 µs a tick.
    struct.__init__ = lambda self, data: setattr(self, "data", data)
    struct.serialize = lambda self, *_, **__: self.data
    struct.deserialize = struct.deserialize_key = lambda data, *_, **__: struct(data)
    return struct


def _api(name: str, **fields: Any) -> Any:
    return _struct("unitree_api", name, fields)


LowState = _from_layout(wire.LOW_STATE)
LowCmd = _from_layout(wire.LOW_CMD)
BmsState = _from_layout(wire.BMS_STATE)
Identity = _api("RequestIdentity_", id=types.int64, api_id=types.int64)
Lease = _api("RequestLease_", id=types.int64)
RequestPolicy = _api("RequestPolicy_", priority=types.int32, noreply=bool)
RequestHeader = _api("RequestHeader_", identity=Identity, lease=Lease, policy=RequestPolicy)
Request = _api("Request_", header=RequestHeader, parameter=str, binary=_BYTES)
Status = _api("ResponseStatus_", code=types.int32)
ResponseHeader = _api("ResponseHeader_", identity=Identity, status=Status)
Response = _api("Response_", header=ResponseHeader, data=str, binary=_BYTES)

TOPICS = {  # each with its type, and the id that Unitree's SDK gives that type
    STATE: (LowState, "2be9706c9587e8d8afd8bfc6de7b"),
    COMMAND: (LowCmd, "42b0283aa7e1bb592ec898a0dbed"),
    BATTERY: (BmsState, "0cdba6862498f554ba927ba18de0"),
    REQUEST: (Request, "c47a4429fcbf539486498753c48f"),
    RESPONSE: (Response, "d1c32cc02214901a464a6c51325d"),
}
# Multicast is for discovery only: else each of rlrun's processes is woken by every packet.
_CONFIG = (
    '<General><Interfaces><NetworkInterface address="{}"/></Interfaces>'
    "<AllowMulticast>spdp</AllowMulticast></General>"
)
# Loopback may have no multicast, and without it versions 11 and 0.10 do not find each other.
_LOOPBACK_CONFIG = (
    "<Discovery><ParticipantIndex>auto</ParticipantIndex>"
    "<MaxAutoParticipantIndex>30</MaxAutoParticipantIndex>"
    '<Peers><Peer Address="127.0.0.1"/></Peers></Discovery>'
)
_XCDR1 = Policy.DataRepresentation(use_cdrv0_representation=True)


def check_types() -> None:
    """A type that is announced wrongly is not just ignored: it can crash the robot's services."""
    for topic, (struct, expected) in TOPICS.items():
        found = struct.__idl__.get_type_id().value.hex()
        if found != expected:
            library = f"cyclonedds {version('cyclonedds')}"
            fix = "install 0.10.2 or 11.0.1"
            raise bad_input(library, f"type of {topic}", found=found, expected=expected, fix=fix)


class Inbox:
    """A best-effort reader, which matches any writer. It keeps the newest `depth` samples."""

    def __init__(self, participant: DomainParticipant, topic: Topic[Any], depth: int) -> None:
        self._depth = depth
        self._reader = DataReader(participant, topic, Qos(_XCDR1, Policy.History.KeepLast(depth)))
        self._waitset = core.WaitSet(participant)
        anything = core.SampleState.Any | core.ViewState.Any | core.InstanceState.Any
        self._waitset.attach(core.ReadCondition(self._reader, anything))

    def take(self, timeout: float = 0.0) -> list[Any]:
        """What has arrived, after waiting up to `timeout` seconds for anything at all."""
        if timeout > 0 and not self._waitset.wait(int(timeout * 1e9)):
            return []
        # A writer that leaves is reported as a sample without data.
        return [each for each in self._reader.take(self._depth) if each.sample_info.valid_data]


class Publication(NamedTuple):
    """A writer that DDS has discovered."""

    handle: int  # as in the `sample_info` of this process's samples
    identity: str  # the same in every process
    topic: str
    program: str  # its name and pid if it says that it is on this computer, and else empty


class Bus:
    """This process's place on the robot's network. It has threads, so fork before making one."""

    def __init__(self, network: Network) -> None:
        check_types()
        self.network = network
        config = _CONFIG.format(network.address) + (_LOOPBACK_CONFIG if network.loopback else "")
        try:
            domain = Domain(network.domain, config)
            self._participant = DomainParticipant(network.domain)
        except core.DDSException:
            raise InputError(f"DDS cannot start on {network}: is that interface up?") from None
        # Endpoints keep their participant alive; a domain that is collected deletes them all.
        vars(self._participant)["domain"] = domain

    def inbox(self, topic: str, depth: int = 1) -> Inbox:
        """A new reader of one of TOPICS."""
        return Inbox(self._participant, self._topic(topic), depth)

    def writer(self, topic: str) -> Any:
        """Reliable, which matches any reader; but never this process's own."""
        qos = Qos(_XCDR1, Policy.IgnoreLocal.Participant)
        return DataWriter(self._participant, self._topic(topic), qos)

    def writers(self) -> list[Publication]:
        """Every writer on the network."""
        programs = {}
        for each in self._discovered(builtin.BuiltinTopicDcpsParticipant):
            says = {p.key: p.value for p in each.qos if isinstance(p, Policy.Property)}
            if f"/{self.network.address}:" in says.get("__NetworkAddresses", ""):
                programs[each.key] = f"{says.get('__ProcessName')} (pid {says.get('__Pid')})"
        return [
            Publication(
                each.sample_info.instance_handle,
                str(each.key),
                each.topic_name,
                programs.get(each.participant_key, ""),
            )
            for each in self._discovered(builtin.BuiltinTopicDcpsPublication)
        ]

    def _discovered(self, topic: Any) -> list[Any]:
        samples: list[Any] = builtin.BuiltinDataReader(self._participant, topic).take(1000)
        return [each for each in samples if each.sample_info.valid_data]

    def _topic(self, name: str) -> Topic[Any]:
        return Topic(self._participant, name, TOPICS[name][0])


def has_reader(writer: Any) -> bool:
    """Whether it has ever found one: 0.10.2 cannot count them."""
    return bool(writer.read_status(core.DDSStatus.PublicationMatched))
