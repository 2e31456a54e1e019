"""The provider's ways to misbehave.

A fault is a class with its keys, and a `script` that yields the parts of the reply (`core/reply_script.py`).
FAULTS lists them. The docstring of each class in it is the help that users read.
"""

from chaosplay.scenario.faults.connections import Blackhole, Refuse, Reset
from chaosplay.scenario.faults.content import Declines, Empty, Invalid, Length
from chaosplay.scenario.faults.delays import Drip, Freeze, Hang, Slow, Think
from chaosplay.scenario.faults.errors import Status, VendorsError
from chaosplay.scenario.faults.fault import Fault
from chaosplay.scenario.faults.mid_reply import Cut, Garbage, InbandError, Stall, Truncate

FAULTS: dict[str, type[Fault]] = {
    "status": Status,
    "error": VendorsError,
    "slow": Slow,
    "think": Think,
    "drip": Drip,
    "hang": Hang,
    "refuse": Refuse,
    "blackhole": Blackhole,
    "reset": Reset,
    "freeze": Freeze,
    "stall": Stall,
    "cut": Cut,
    "truncate": Truncate,
    "inband_error": InbandError,
    "garbage": Garbage,
    "length": Length,
    "refusal": Declines,
    "empty": Empty,
    "invalid": Invalid,
}
