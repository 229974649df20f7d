"""The terminal's live display: finished utterances scroll up, over a meter and the open one."""

import logging
from collections.abc import Iterable

from rich.live import Live
from rich.text import Text

from voicenet_edge.live.listener import Listener
from voicenet_edge.report.rows import table_line
from voicenet_edge.results import Event

_METER_CELLS, _METER_DB = 20, 70


def show_live(events: Iterable[Event], listener: Listener | None) -> None:
    current = ""

    def render() -> Text:
        text = Text(current or "no one speaking", "bold" if current else "dim", no_wrap=True)
        if listener:
            lit = min(
                max(round(_METER_CELLS * (1 + listener.level_db / _METER_DB)), 0), _METER_CELLS
            )
            meter = f"[{'#' * lit:<{_METER_CELLS}}] {listener.level_db:4.0f} dB"
            colour = "green" if listener.state == "listening" else "red"
            text.append(f"\n{meter}  {listener.state}  (Ctrl-C stops)", f"not dim {colour}")
        return text

    logging.getLogger("voicenet_edge").setLevel(logging.ERROR)  # the meter shows the state
    with Live(get_renderable=render, refresh_per_second=4, transient=True) as live:
        for event in events:
            current = table_line(event) if event.event == "partial" else ""
            if not current:
                live.console.print(Text(table_line(event)))
