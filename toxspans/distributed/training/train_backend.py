"""Replaces Ray's PyTorch backend, whose rendezvous listens on every network interface.

Train's controller process unpickles these classes, so this module does not import PyTorch.
"""

from ray.train.backend import Backend, BackendConfig


class _Backend(Backend):
    share_cuda_visible_devices = True  # Lets NCCL copy directly between the GPUs of a node.


class ProcessGroupConfig(BackendConfig):
    """The `torch_config` of a `TorchTrainer` whose workers create their own process group.

    It does not subclass `TorchConfig`, which would make the controller spend seconds importing
    PyTorch. `TorchTrainer` needs only a `BackendConfig` with a `backend` attribute.
    """

    backend: str | None = None

    @property
    def backend_cls(self) -> type[Backend]:
        return _Backend
