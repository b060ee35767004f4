"""The result of `evaluate`."""

from leanevolve.core.validation import Strict
from leanevolve.core.values import Json, Verdict


class _File(Strict):
    """A base class, so that `file` is the first key of an evaluation."""

    file: str


class FileEvaluation(Verdict, _File):
    feedback: str


class EvaluateResult(Strict):
    evaluations: list[FileEvaluation]
    containment: Json
