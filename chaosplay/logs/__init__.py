"""Turns a log, or one error line, into a scenario.

    text ─▶ lines ─▶ excerpt ─▶ incident ─▶ drafts ─▶ the draft whose run is closest to the log

`lines` reads each line by itself, and keeps only numbers and words of our own, so nothing of the user's can
reach the scenario. `excerpt` keeps the worst stretch of a long log. `incident` sorts that into `attempts` and
`calls`. A log does not say when a call began, nor how long a fault lasted between two requests, so `drafts`
writes several scenarios that could have led to it. `fitting` tries them on the model, and takes the closest.
"""
