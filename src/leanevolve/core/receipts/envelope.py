"""The receipt that every command saves, and prints under `--json`."""

from typing import Any, Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from leanevolve.core.validation import Strict
from leanevolve.core.values import Json


class ReceiptError(Strict):
    message: str
    recovery: str


class TaskReceipt(Strict):
    format: Literal["leanevolve-task-receipt-v1"] = "leanevolve-task-receipt-v1"
    task: str
    exit_code: int
    exit_class: str
    # The command's own model as JSON or, after an error, whatever was gained before it.
    result: Json
    error: ReceiptError | None


class SparseResult(Strict):
    """A result whose keys depend on the options. Fields that were not given are left out."""

    @model_serializer(mode="wrap")
    def _given_fields(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}
