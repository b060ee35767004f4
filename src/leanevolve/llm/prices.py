"""What tokens cost. Known prices come from the list inside genai-prices, never from the network."""

import contextlib
from dataclasses import dataclass
from typing import Protocol

# What a provider's chat template may add to a request.
TEMPLATE_TOKENS = 512


@dataclass(frozen=True)
class Usage:
    # The next two are parts of the input: read from the provider's prompt cache, or written to it.
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0


class Price(Protocol):
    def cost(self, usage: Usage) -> float: ...


@dataclass(frozen=True)
class GivenPrice:
    """Dollars per million tokens."""

    input: float
    output: float
    cached: float | None = None

    def cost(self, usage: Usage) -> float:
        cached = self.input if self.cached is None else self.cached
        fresh = usage.input_tokens - usage.cached_tokens
        total = fresh * self.input + usage.cached_tokens * cached
        return (total + usage.output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class ListedPrice:
    model: str
    url: str | None
    service_tier: str | None

    def cost(self, usage: Usage) -> float:
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        calculation = genai_prices.calc_price(
            counts,
            self.model,
            provider_api_url=self.url,
            price_context={"service_tier": self.service_tier} if self.service_tier else None,
        )
        return float(calculation.total_price)


def listed_price(model: str, url: str, service_tier: str | None = None) -> Price | None:
    """The price at this provider or, behind a proxy, at the model's maker."""
    for price in (ListedPrice(model, url, service_tier), ListedPrice(model, None, service_tier)):
        with contextlib.suppress(LookupError):
            # The list has entries with no rates, and those are unknown, not free.
            if price.cost(Usage(output_tokens=1000)) > price.cost(Usage()):
                return price
    return None


def worst_case(price: Price, request_bytes: int, max_tokens: int) -> float:
    """An upper bound on a call's cost under any tokenizer, since no token is under a byte."""
    most = request_bytes + TEMPLATE_TOKENS
    splits = ((0, 0), (most, 0), (0, most))
    return max(price.cost(Usage(most, max_tokens, read, written)) for read, written in splits)
