"""A tuning, as lines."""

from chaosplay.advice.tune import RETRIES, Candidate, Tuning
from chaosplay.render.cells import Line, fit, wrapped
from chaosplay.render.verdicts import check_lines
from chaosplay.text import number, percent, seconds

_SHORT = {"worst_case": "worst", "amplification": "load", "success": "fails"}


def tuning_lines(tuning: Tuning, width: int) -> list[Line]:
    cell = max(7, min(10, (width - 11) // len(tuning.timeouts)))
    lines: list[Line] = [
        [("timeout    ", "dim"), *((fit(f" {seconds(each)}", cell), "text!") for each in tuning.timeouts)]
    ]
    for retries in RETRIES:
        row: Line = [(fit(f"{retries} {'retry' if retries == 1 else 'retries'}", 11), "text!")]
        for timeout in tuning.timeouts:
            text, role = _cell(tuning.cells[timeout, retries], tuning.winner)
            row += [(fit(text, cell - 1), role), (" ", "text")]
        lines.append(row)
    lines += wrapped(
        [("✓ meets the gate, with that share answered; ✗ names the limit missed; d needs a deadline", "dim")],
        width,
    )
    lines.append([])
    if tuning.best:
        lines.append([("  timeout  retries  deadline  answered      p95  req/call  worst case", "dim")])
    for candidate in tuning.best:
        deadline = seconds(candidate.deadline) if candidate.deadline else "–"
        text = (
            f"{'▶' if candidate is tuning.winner else ' '}{seconds(candidate.timeout):>8}"
            f"{candidate.retries:>9}{deadline:>10}"
            f"{percent(candidate.success):>10}{seconds(candidate.p95):>9}{number(candidate.requests_per_call):>10}"
            f"{seconds(candidate.worst_case):>12}"
        )
        lines.append([(text, "ok!" if candidate is tuning.winner else "text")])
    if tuning.winner and tuning.confirmation:
        seed = tuning.confirmation.scenario.seed
        lines += [
            [],
            *wrapped(
                [(f"Confirmed with the real client on seed {seed}: ", "text"), (f"{tuning.winner}.", "ok!")],
                width,
            ),
        ]
        return lines + check_lines(tuning.confirmed_checks, width)
    return lines + wrapped([("Nothing meets the gate. ", "error!"), (tuning.out_of_reach(), "text")], width)


def _cell(candidate: Candidate, winner: Candidate | None) -> tuple[str, str]:
    if not candidate.passes:
        return f"✗{_SHORT.get(candidate.failed[0], candidate.failed[0])}", "error"
    share = f"{int(candidate.success * 100)}%"
    return f"✓{share}{'d' * bool(candidate.deadline)}", "ok*" if candidate is winner else "ok"
