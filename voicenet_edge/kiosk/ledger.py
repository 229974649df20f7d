"""Where counts go in the database, when their periods close, and when those expire.

A period gets its noise when it opens, and counts are added to that. So the file never holds its
exact figures, and neither a restart nor a clock can make it draw noise again.
"""

import json
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from sqlite3 import Connection

from voicenet_edge.kiosk import noise
from voicenet_edge.kiosk.clock import Reading
from voicenet_edge.kiosk.periods import UTTERANCE, Period, best_total
from voicenet_edge.kiosk.zone import HOUR, QUARTER_SECONDS, SPANS, Zone

Amounts = Counter[str]  # by "span/group/label", and MINUTES
Layout = Mapping[tuple[str, str], Sequence[str]]  # the labels of each span's groups

MINUTES = "minutes"
_UNDATED_SECONDS = 300
_WITNESS_HOURS = 24  # that must have been counted under a date before it can expire anything


@dataclass
class Entries:
    """What has not been written yet: by the date, or by the steady clock while that is in doubt."""

    dated: dict[int, Amounts] = field(default_factory=dict)
    undated: dict[int, Amounts] = field(default_factory=dict)

    def at(self, reading: Reading) -> Amounts:
        if reading.now is None:
            return self.undated.setdefault(_floor(reading.elapsed, _UNDATED_SECONDS), Counter())
        return self.dated.setdefault(_floor(reading.now, QUARTER_SECONDS), Counter())

    def take_back(self, older: Entries) -> None:
        for own, others in ((self.dated, older.dated), (self.undated, older.undated)):
            for time, amounts in others.items():
                own.setdefault(time, Counter()).update(amounts)

    @property
    def has_counts(self) -> bool:
        return any(
            each.keys() - {MINUTES} for each in (*self.dated.values(), *self.undated.values())
        )

    def __bool__(self) -> bool:
        return bool(self.dated or self.undated)


class Ledger:
    def __init__(self, layout: Layout, zone: Zone, epsilon: float, unit: str) -> None:
        self._layout, self._zone, self._epsilon, self.unit = layout, zone, epsilon, unit
        self._run = secrets.token_hex(8)

    def write(self, database: Connection, entries: Entries, reading: Reading) -> bool:
        """Whether the present can take counts. If it cannot, they wait in the file until it can."""
        now, waiting = reading.now, [*entries.undated.items()]
        for time, amounts in entries.dated.items():
            if self._is_free(database, time):
                self._add(database, time, amounts)
            else:
                waiting.append((_floor(reading.elapsed, _UNDATED_SECONDS), amounts))
        for elapsed, amounts in waiting:
            self._hold(database, elapsed, amounts)
        if now is None:
            return False
        if is_free := self._is_free(database, now):
            self._date_what_waits(database, now, now - reading.elapsed)
        database.execute("UPDATE settings SET seen = ?", [now])
        closing = "UPDATE periods SET closing = (SELECT closings + 1 FROM settings)"
        if database.execute(f"{closing} WHERE closing IS NULL AND end <= ?", [now]).rowcount:
            database.execute("UPDATE settings SET closings = closings + 1")
            database.execute(
                """DELETE FROM periods WHERE start < (
                    SELECT start FROM periods WHERE span = ? AND start <= ?
                    ORDER BY start DESC LIMIT 1 OFFSET ?
                ) - 86400 * (SELECT expiry_days FROM settings)""",
                [HOUR, now, _WITNESS_HOURS],
            )
        return is_free

    def closed_after(self, database: Connection, closing: int) -> Iterator[tuple[str, Period]]:
        for row in database.execute("SELECT * FROM periods WHERE closing > ?", [closing]):
            span, start, end, minutes = (row[name] for name in ("span", "start", "end", MINUTES))
            counts = {
                group: {label: count / noise.parts(span, group) for label, count in table.items()}
                for group, table in json.loads(row["counts"]).items()
            }
            total, spread = best_total(counts, deviations := json.loads(row["deviations"]))
            times = (
                datetime.fromtimestamp(time, UTC) if span == HOUR else self._zone.local(time)
                for time in (start, end)
            )
            tables = [{k: round(n) for k, n in counts[group].items()} for group in noise.GROUPS]
            yield span, Period(
                next(times), next(times), row["unit"], row["epsilon"],
                minutes and min(minutes, (end - start) // 60), round(total),
                tables[0], tables[1], tables[2], {"total": spread, **deviations},
            )  # fmt: skip

    def _is_free(self, database: Connection, time: float) -> bool:
        """Nothing may join a published period: the difference would be exact.

        An hour of format 1 stands apart, as one of utterances.
        """
        query = "SELECT 1 FROM periods WHERE span = ? AND start = ? AND closing AND minutes NOTNULL"
        return not any(
            database.execute(query, [span, self._zone.bounds(span, time)[0]]).fetchone()
            for span in SPANS
        )

    def _hold(self, database: Connection, elapsed: int, amounts: Amounts) -> None:
        key, query = (
            (self._run, elapsed),
            "SELECT counts FROM undated WHERE run = ? AND elapsed = ?",
        )
        held = database.execute(query, key).fetchone()
        text = json.dumps(amounts + Counter(json.loads(held[0]) if held else {}))
        database.execute("REPLACE INTO undated VALUES (?, ?, ?)", (*key, text))

    def _date_what_waits(self, database: Connection, now: float, offset: float) -> None:
        """Where its own time is unknown, or has been published, it joins the present."""
        for run, elapsed, text in database.execute("SELECT * FROM undated").fetchall():
            time = min(elapsed + _UNDATED_SECONDS / 2 + offset, now)
            amounts = Counter(json.loads(text))
            if run != self._run or not self._is_free(database, time):
                time, amounts[MINUTES] = now, 0
            self._add(database, time, amounts)
        database.execute("DELETE FROM undated")

    def _add(self, database: Connection, time: float, amounts: Amounts) -> None:
        for span in SPANS:
            start, end = self._zone.bounds(span, time)
            # A restart with another epsilon opens a second part, so that each visit gets its own.
            key = (span, start, self._epsilon)
            query = "SELECT rowid, * FROM periods WHERE (span, start, epsilon) = (?, ?, ?)"
            row = database.execute(f"{query} AND closing IS NULL", key).fetchone()
            counts = json.loads(row["counts"]) if row else {group: {} for group in noise.GROUPS}
            deviations = {
                group: self._add_to(table, span, group, amounts) for group, table in counts.items()
            }
            unit = UTTERANCE if row and row["unit"] == UTTERANCE else self.unit
            minutes = amounts[MINUTES] + (row[MINUTES] if row else 0)
            texts = map(json.dumps, (counts, deviations))
            database.execute(
                "REPLACE INTO periods (rowid, span, start, epsilon, end, unit, minutes, counts, "
                "deviations) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (row and row["rowid"], *key, end, unit, minutes, *texts),
            )

    def _add_to(self, table: dict[str, int], span: str, group: str, amounts: Amounts) -> float:
        """A label that is new to the table starts from its noise. Gives that noise's deviation."""
        prefix = f"{span}/{group}/"
        own = {
            name.removeprefix(prefix): n for name, n in amounts.items() if name.startswith(prefix)
        }
        epsilon, parts = self._epsilon * noise.SHARES[span, group], noise.parts(span, group)
        if new := [*dict.fromkeys(k for k in (*self._layout[span, group], *own) if k not in table)]:
            table.update(zip(new, noise.mechanism(epsilon, parts)([0] * len(new)), strict=True))
        for label, count in own.items():
            table[label] += count
        return noise.deviation(epsilon, parts) / parts


def _floor(seconds: float, step: int) -> int:
    return int(seconds // step * step)
