"""The options that choose and limit a strategy, for `prove` and `bench`."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option


@dataclass(frozen=True)
class StrategyOptions:
    strategy: Annotated[str | None, Option(help="How to search; by default, `auto`.")] = None
    timeout: Annotated[float | None, Option(help="Seconds per goal.")] = None

    def settings(self) -> dict[str, Any]:
        return {"name": self.strategy, "timeout": self.timeout}
