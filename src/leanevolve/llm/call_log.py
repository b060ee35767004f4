"""What is kept of calls: replies in the workspace's cache, and one event each in the run."""

import contextlib
import dataclasses
import json
import threading
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from leanevolve.core.files import write_atomic
from leanevolve.core.hashing import sha256
from leanevolve.core.paths import state_dir
from leanevolve.core.run_events import ModelCalled, RunStarted
from leanevolve.llm.exchange import Totals
from leanevolve.llm.routes import Completion
from leanevolve.runs.record import Run, read_events

# The error in the event that stands for a call after a kill or a full disk.
LOST = "The run stopped before the outcome of this call was recorded."


class CallLog:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._cache = state_dir("replies")
        self._mutex = threading.Lock()
        self._totals: dict[str | None, Totals] = {}
        # The answered calls from before a resume, which may be asked again at no charge.
        self._earlier: Counter[str] = Counter()
        self._files: dict[str, str] = {}
        self.run_id = RunStarted.read(next(read_events(run.folder))).id
        for call in ModelCalled.among(read_events(run.folder)):
            self._add(call)
            # The reply of a lost call may have reached the cache.
            self._earlier[call.request] += call.error in ("", LOST)
            if not call.error:
                self._files[call.request] = call.file

    def _add(self, call: ModelCalled) -> None:
        amounts = {**dict(call), "calls": 1}
        with self._mutex:
            for subject in (None, call.subject):
                before = dataclasses.asdict(self.totals(subject))
                sums = {name: round(value + amounts[name], 9) for name, value in before.items()}
                self._totals[subject] = Totals(**sums)

    def totals(self, subject: str | None) -> Totals:
        return self._totals.get(subject, Totals())

    def _path(self, request: str) -> Path:
        return self._cache / request[:2] / f"{request}.json"

    def answered(self, request: str) -> bool:
        return request in self._files

    def cached(self, request: str) -> Completion | None:
        """The run's own record comes first: it survives a move and a cleared cache."""
        if file := self._files.get(request):
            saved = json.loads((self._run.folder / file).read_bytes())
            return Completion.model_validate({**saved["completion"], "text": saved["reply"]})
        with contextlib.suppress(FileNotFoundError, pydantic.ValidationError):
            completion = Completion.model_validate_json(self._path(request).read_bytes())
            return completion if completion.usable else None
        return None

    def store(self, request: str, completion: Completion) -> None:
        """Another run deserves a new try at a reply that was empty or cut off."""
        if completion.usable:
            write_atomic(self._path(request), completion.model_dump_json())

    def is_repeat(self, request: str) -> bool:
        """True once for each time that this call was answered before the run was resumed."""
        with self._mutex:
            repeat = self._earlier[request] > 0
            self._earlier[request] -= repeat
            return repeat

    def expect(self, ticket: str, call: Mapping[str, Any]) -> None:
        """Leave the event that is to stand for this call if `record` is never reached."""
        self._run.expect_call(ticket, ModelCalled(**call))

    def record(
        self, ticket: str, call: Mapping[str, Any], asked: str, completion: Completion
    ) -> None:
        rest = completion.model_dump(mode="json", exclude={"text"})
        saved = {"request": asked, "reply": completion.text, "completion": rest}
        content = json.dumps(saved, indent=1, ensure_ascii=False).encode()
        file = f"calls/{sha256(content)[:20]}.json"
        data = ModelCalled(
            **call,
            returned_model=completion.model,
            fingerprint=completion.fingerprint,
            input_tokens=completion.usage.input_tokens,
            cached_tokens=completion.usage.cached_tokens,
            output_tokens=completion.usage.output_tokens,
            cut_off=completion.cut_off,
            file=file,
        )
        self._add(data)
        self._run.append_call(ticket, data, {file: content})
