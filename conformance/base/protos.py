"""Makes protobuf message classes from a table of fields, so that no generated code has to be kept."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

Messages = Mapping[str, Mapping[str, tuple[int, Any]]]
"""The fields of each message, with their numbers and types. A type is str, int or the name of a message,
and a list of one type is a repeated field. Fields that are not listed pass through unchanged."""

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {str: _Field.TYPE_STRING, int: _Field.TYPE_INT64}


def message_classes(file_name: str, messages: Messages) -> SimpleNamespace:
    file = descriptor_pb2.FileDescriptorProto(name=file_name, syntax="proto3")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field_name, (number, of) in fields.items():
            field = message.field.add(name=field_name, number=number, label=_Field.LABEL_OPTIONAL)
            if isinstance(of, list):
                field.label, of = _Field.LABEL_REPEATED, of[0]
            if isinstance(of, str):
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{of}"
            else:
                field.type = _SCALARS[of]
    return SimpleNamespace(**message_factory.GetMessages([file]))
