"""The `[strategy]` settings."""

from typing import Annotated, Literal

from pydantic import Field

from leanevolve.core.schema import Strict


class StrategySettings(Strict):
    name: Literal["auto", "builtin"] = "auto"
    timeout: Annotated[float, Field(gt=0, le=10**7)] | None = None
    """Seconds per goal: by default 30 with no model, and 600 with one."""

    def seconds(self, with_model: bool) -> float:
        return self.timeout or (600 if with_model else 30)

    @property
    def pure(self) -> bool:
        """A baseline gets no free help but what its method describes."""
        return False
