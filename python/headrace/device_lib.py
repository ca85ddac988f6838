"""Stands for `tensorflow.python.client.device_lib`."""

from headrace import _graph, _missing, _session, _session_options
from headrace.proto import config_pb2 as _config_pb2

__all__ = ["list_local_devices"]

__getattr__ = _missing.explain(__name__)


def list_local_devices(
    session_config: _config_pb2.ConfigProto | None = None,
) -> list[_session_options.DeviceAttributes]:
    """The devices that a session with this config has, under short names such as "/device:GPU:0"."""
    with _session.Session(graph=_graph.Graph(), config=session_config) as session:
        return [_session_options.without_task(device) for device in session.list_devices()]
