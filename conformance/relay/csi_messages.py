"""Encodes and decodes the few CSI fields that the relay uses. Other fields pass through unchanged."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {str: _Field.TYPE_STRING, int: _Field.TYPE_INT64}
# Each field's number in the specification, and its type. A list is a repeated field.
_MESSAGES: dict[str, dict[str, tuple[int, Any]]] = {
    "Pair": {"key": (1, str), "value": (2, str)},
    "Range": {"required_bytes": (1, int)},
    "Mount": {},
    "AccessMode": {"mode": (1, int)},
    "Capability": {"mount": (2, "Mount"), "access_mode": (3, "AccessMode")},
    "Volume": {"capacity_bytes": (1, int), "volume_id": (2, str)},
    "CreateVolumeRequest": {
        "name": (1, str),
        "capacity_range": (2, "Range"),
        "volume_capabilities": (3, ["Capability"]),
        "parameters": (4, ["Pair"]),
    },
    "CreateVolumeResponse": {"volume": (1, "Volume")},
    "DeleteVolumeRequest": {"volume_id": (1, str)},
    "GetCapacityRequest": {"parameters": (2, ["Pair"])},
    "GetPluginInfoResponse": {"name": (1, str), "vendor_version": (2, str)},
    "Topology": {"segments": (1, ["Pair"])},
    "NodeGetInfoResponse": {"accessible_topology": (3, "Topology")},
}


def _described() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="csi.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, (number, of) in fields.items():
            field = message.field.add(name=field_name, number=number, label=_Field.LABEL_OPTIONAL)
            if isinstance(of, list):
                field.label, of = _Field.LABEL_REPEATED, of[0]
            if isinstance(of, str):
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{of}"
            else:
                field.type = _SCALARS[of]
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _described()


def encode(message: str, /, **fields: object) -> bytes:
    return bytes(_class(message)(**fields).SerializeToString())


def decode(message: str, raw: bytes) -> Any:
    return _class(message).FromString(raw)


def _class(message: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(message))
