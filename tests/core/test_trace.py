"""What a trace remembers of a run that does not end."""

from chaosplay.core.trace import events as e
from chaosplay.core.trace.trace import Trace


def test_refusals_are_forgotten_along_with_their_calls():
    trace = Trace(keep=4)
    for call in range(20):
        trace.extend(
            [e.CallStarted(call, call), e.RequestArrived(call, e.PRIMARY, call, False, "rate limit")]
        )
    assert trace.refusals[e.PRIMARY, "rate limit"] == [call.start for call in trace.in_order]
