"""Scoring files outside a campaign."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from leanevolve.campaign.goals import feedback
from leanevolve.core.errors import UsageError
from leanevolve.core.files import shown
from leanevolve.core.progress import Progress, silent
from leanevolve.core.values import Verdict
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.project.config import load_config


def _read(file: Path, limit: int) -> bytes:
    if not file.is_file():
        raise UsageError(f"There is no file {shown(file)}.", "Check the path and try again.")
    # One byte more than the limit is enough for the gate to refuse it.
    with file.open("rb") as stream:
        return stream.read(limit + 1)


def score_files(
    config: Path | None,
    files: Sequence[Path],
    audit: bool,
    workers: int | None = None,
    progress: Progress = silent,
) -> tuple[list[tuple[Verdict, str]], dict[str, Any]]:
    """Each file's verdict with its feedback for a model, and how Lean was contained."""
    config_file = load_config(config)
    contents = [_read(file, config_file.config.candidate.max_bytes) for file in files]
    counts = iter(range(1, len(files) + 1))
    with Evaluator(config_file, workers, progress, first=next(iter(contents), None)) as evaluator:
        progress("Auditing" if audit else "Judging")
        verdicts = evaluator.evaluate_many(
            contents, audit, lambda _: progress(f"Judged {next(counts)} of {len(files)}")
        )
        texts = (content.decode(errors="replace") for content in contents)
        return [
            (verdict, feedback(evaluator.config, evaluator.statements, verdict, text))
            for verdict, text in zip(verdicts, texts, strict=True)
        ], evaluator.pool.sandbox.report()
