"""The learner of the `kernel` engine."""

from eigenleak.core.hardware import Hardware
from eigenleak.core.learner import Examples
from eigenleak.families.networks.engines.batched.learner import TorchLearner
from eigenleak.families.networks.engines.kernel.build import load_kernel
from eigenleak.families.networks.engines.kernel.stack import KernelStack
from eigenleak.families.networks.engines.learner import COMMON_SETTINGS, NetworkLearner
from eigenleak.families.networks.engines.plain import PlainLearner
from eigenleak.families.networks.engines.stacks.learner import Chunking, StackLearner, StackMaker

_WIDE, _UNCACHED = 512, 1 << 20


class KernelLearner(StackLearner):
    engine = "kernel"
    supports = COMMON_SETTINGS | {"batch_norm"}

    def stand_in(self, hardware: Hardware) -> NetworkLearner | None:
        """A worker may have a GPU, or no C compiler."""
        if not hardware.gpu and load_kernel(self.blueprint.precision):
            return None
        return (PlainLearner if TorchLearner.unsupported(self.blueprint) else TorchLearner)(self.blueprint)

    def chunking(self, pool: int, members: int, hardware: Hardware) -> Chunking:
        return Chunking(1, super().chunking(pool, members, hardware).chunk)

    def delays(self) -> bool:
        """Whether the first layer's steps are worth delaying. That costs products, which float32 can't spare."""
        inputs, outputs = self.blueprint.widths[:2]
        return self.blueprint.precision == "bf16" and min(inputs, outputs) >= _WIDE and inputs * outputs >= _UNCACHED

    def stack_maker(self, examples: Examples, hardware: Hardware) -> StackMaker:
        return lambda courses, _: KernelStack(self.blueprint, courses[0], examples, self.delays())
