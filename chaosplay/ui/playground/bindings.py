"""Lists the playground's key bindings. Each subject names the actions that it has, and the rest are off."""

from textual.binding import Binding

from chaosplay.ui.widgets.bars import Hint
from chaosplay.ui.widgets.run_screen import action_of

# Where two share a key press, the first that the subject has takes it.
BY_SUBJECT = (
    Binding("r", "run", "Run"),
    Binding("r", "rerun", "Run the command again"),
    Binding("s", "stop", "Stop"),
    Binding("s", "stop_command", "Stop the command"),
    Binding("space", "pause", "Pause or resume"),
    Binding("greater_than_sign", "speed(True)", "Faster"),
    Binding("less_than_sign", "speed(False)", "Slower"),
    Binding("l", "clock", "Choose the clock: auto, real, instant"),
    Binding("u", "undo", "Undo a turn, a cure or an opening"),
    Binding("p", "presets", "Presets, by symptom"),
    Binding("f", "fix", "Apply the fix and compare; or undo it"),
    Binding("P", "pin", "Pin this run, to compare with the next"),
    Binding("z", "freeze", "Freeze or mend the provider, mid-run"),
    Binding("b", "breaker", "Switch the breaker on or off"),
    Binding("e", "endless", "Keep the load going until stopped"),
    Binding("t", "tune", "Tune: find settings that meet the gate"),
    Binding("L", "libraries", "Libraries: play this with each client, on one axis"),
    Binding("c", "code", "Show this client as plain Python"),
    Binding("c", "diff", "Show the cure or the override as a diff"),
    Binding("X", "as_it_is", "Back to your program as it is"),
    Binding("c", "clear", "Clear, and start the fault rules again"),
    Binding("o", "output", "Show your program's output"),
    Binding("ctrl+o,o", "open", "Open a scenario file"),
    Binding("w,ctrl+s", "save", "Save the knobs as a file"),
    Binding("W", "save_run", "Save the run, for replay"),
    Binding("K", "hide_knobs", "Hide or show the knobs"),
    Binding("g", "curve", "Graph the knob's curve, and its cliff"),
    Binding("q", "leave_app", "Quit"),
)
ACTIONS_BY_SUBJECT = frozenset(action_of(binding) for binding in BY_SUBJECT)

FOR_ANY_RUN = frozenset(
    {"run", "stop", "pause", "speed", "clock", "pin", "freeze", "endless"}
    | {"undo", "presets", "open", "save", "save_run", "hide_knobs", "leave_app"}
)
"""The actions of every subject whose runs the playground starts and ends."""

# These have priority, since they take the arrows from the focused pane while a walk is shown.
IN_A_WALK = (
    Binding("left", "walk(False)", show=False, priority=True),
    Binding("right", "walk(True)", show=False, priority=True),
    Binding("up", "walk_list(False)", show=False, priority=True),
    Binding("down", "walk_list(True)", show=False, priority=True),
    Binding("enter", "take", show=False, priority=True),
)

FIRST_KEYS = (
    Hint("r", "Run"),
    Hint("↑ ↓", "Pick a knob (or j, k)"),
    Hint("← →", "Turn it"),
    Hint("enter", "Type its value"),
    Hint("/", "Find or set anything"),
    Hint("1 to 9", "Apply a cure"),
    Hint("u", "Undo"),
    Hint("g", "The knob's curve"),
    Hint("p", "Presets, by symptom"),
    Hint("i", "Findings and worst cases"),
)
