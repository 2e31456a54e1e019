"""The layers that wrap a call. Each file is one layer, whole: keys, behaviour, worst case and code."""

from chaosplay.layers.breaker import Breaker
from chaosplay.layers.deadline import Deadline
from chaosplay.layers.fallback import Fallback
from chaosplay.layers.hedge import Hedge
from chaosplay.layers.layer import Layer
from chaosplay.layers.retry import Retry
from chaosplay.layers.throttle import Throttle
from chaosplay.layers.verify import Verify

LAYERS: dict[str, type[Layer]] = {
    "retry": Retry,
    "breaker": Breaker,
    "deadline": Deadline,
    "fallback": Fallback,
    "verify": Verify,
    "throttle": Throttle,
    "hedge": Hedge,
}
