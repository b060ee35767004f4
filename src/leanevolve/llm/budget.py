"""Hard caps on model calls and spend.

A call's worst-case cost is reserved on disk before it is sent, and counts as spent until the real
cost replaces it. Amounts are whole billionths of a dollar, so that sums are exact.
"""

import contextlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import psutil

from leanevolve.core.database import explained
from leanevolve.core.errors import InfrastructureError, ValidationError
from leanevolve.core.files import shown
from leanevolve.core.paths import state_dir
from leanevolve.llm.exchange import BudgetError
from leanevolve.llm.settings import Caps

VERSION = 1
NANO = 10**9
# A process in one of these states will not release its reservations, so we do not wait for it.
_IDLE = (psutil.STATUS_ZOMBIE, psutil.STATUS_STOPPED)
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS settled (run TEXT PRIMARY KEY, amount INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS held (
    id INTEGER PRIMARY KEY AUTOINCREMENT, run TEXT, request TEXT, amount INTEGER,
    pid INTEGER, started REAL);
PRAGMA user_version = {VERSION};
"""


def _nano(usd: float) -> int:
    return round(usd * NANO)


def _alive(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() not in _IDLE
    except psutil.Error:
        return False


@dataclass(frozen=True)
class Reservation:
    id: int
    amount: int


class Budget:
    """Enforces a run's caps in memory, and the project's cap across processes in SQLite."""

    def __init__(self, caps: Caps, run: str, calls: int, spent_usd: float) -> None:
        self._caps, self._run = caps, run
        self._path = state_dir("spend") / "spend.sqlite"
        self._mutex = threading.RLock()
        self._owner = (os.getpid(), psutil.Process().create_time())
        with self._explained():
            self._db = sqlite3.connect(
                self._path, timeout=30, autocommit=True, check_same_thread=False
            )
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise ValidationError(
                    f"{shown(self._path)} has version {version}.", "Upgrade LeanEvolve."
                )
            if version < VERSION:
                self._db.executescript(SCHEMA)
            # Calls that were in flight when this run was killed. They may have been charged.
            query = "SELECT total(amount) FROM held WHERE run = ?"
            lost = int(self._db.execute(query, (run,)).fetchone()[0])
            query = "SELECT total(amount) FROM settled WHERE run = ?"
            settled = int(self._db.execute(query, (run,)).fetchone()[0])
        self._calls = calls
        self._spent = max(_nano(spent_usd), settled + lost)
        self._in_flight: set[Reservation] = set()

    def _explained(self) -> contextlib.AbstractContextManager[None]:
        name = f"the project's spend record {shown(self._path)}"
        recovery = "Delete that file, which resets the project's total to zero."
        return explained(
            name, lambda error: InfrastructureError(f"Cannot read {name}: {error}.", recovery)
        )

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._mutex, self._explained():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    def _check_calls(self) -> None:
        if self._calls >= self._caps.max_calls:
            raise BudgetError(
                f"The budget of {self._caps.max_calls} model calls is used up.",
                "Raise --max-calls, and add --resume with the run's folder to go on.",
            )

    def count_free_call(self) -> None:
        with self._mutex:
            self._check_calls()
            self._calls += 1

    def reserve(
        self, usd: float, request: str, new_call: bool, pause: Callable[[], None]
    ) -> Reservation:
        """Reserve `usd`. If it would fit once the calls in flight end, `pause` and try again."""
        amount = _nano(usd)
        while True:
            with self._mutex:
                if new_call:
                    self._check_calls()
                if reservation := self._hold(amount, request):
                    self._calls += new_call
                    self._in_flight.add(reservation)
                    return reservation
            pause()

    def _hold(self, amount: int, request: str) -> Reservation | None:
        run_room = _nano(self._caps.max_usd) - self._spent
        if amount and amount > run_room:
            raise BudgetError(
                f"The budget of ${self._caps.max_usd:g} has ${max(run_room, 0) / NANO:.4f} left, "
                f"and the next model call could cost ${amount / NANO:.4f}.",
                "Raise --max-usd or lower --max-tokens, and add --resume with the run's folder.",
            )
        if amount and amount > run_room - sum(held.amount for held in self._in_flight):
            return None
        with self._transaction():
            settled = self._db.execute("SELECT total(amount) FROM settled").fetchone()[0]
            query = "SELECT pid, started, sum(amount) FROM held GROUP BY pid, started"
            held = self._db.execute(query).fetchall()
            room = _nano(self._caps.project_max_usd) - int(settled) - sum(row[2] for row in held)
            if amount and amount > room:
                room += sum(part for pid, started, part in held if _alive(pid, started))
                if amount <= room:
                    return None
                raise BudgetError(
                    f"The project's budget of ${self._caps.project_max_usd:g} has "
                    f"${max(room, 0) / NANO:.4f} left, and the next model call could cost "
                    f"${amount / NANO:.4f}.",
                    "Raise project_max_usd under [budget] in leanevolve.toml.",
                )
            row = self._db.execute(
                "INSERT INTO held VALUES (NULL, ?, ?, ?, ?, ?)",
                (self._run, request, amount, *self._owner),
            )
            return Reservation(row.lastrowid or 0, amount)

    def settle(self, reservation: Reservation, usd: float) -> None:
        """Replace a reservation with what was charged. Only the first time counts."""
        with self._mutex:
            if reservation not in self._in_flight:
                return
            self._in_flight.remove(reservation)
            self._spent += _nano(usd)
            with self._transaction():
                self._db.execute("DELETE FROM held WHERE id = ?", (reservation.id,))
                self._db.execute(
                    "INSERT INTO settled VALUES (?, ?) "
                    "ON CONFLICT DO UPDATE SET amount = amount + excluded.amount",
                    (self._run, _nano(usd)),
                )

    def close(self) -> None:
        with self._mutex:
            self._db.close()
