"""What tokens cost. Known prices come from the list inside genai-prices, never from the network."""

import contextlib
from dataclasses import dataclass, field
from typing import Protocol

# What a provider's chat template may add to a request.
TEMPLATE_TOKENS = 512
# What OpenAI and Anthropic charge to write a token to their prompt caches, as a share of input.
CACHE_WRITE_MARKUP = 1.25
# By service tier or region, for a price that does not list the tier.
MARKUPS = {"priority": 2.0, "fast": 2.0, "ultrafast": 3.0, "us": 1.1}
# The tier that an OpenAI project may have chosen for requests that name none.
DEAREST_AUTOMATIC_TIER = "priority"


def markup(tier: str) -> float:
    return MARKUPS.get(tier, 1.0)


@dataclass(frozen=True)
class Usage:
    # The last two are parts of the input: read from the provider's prompt cache, or written to it.
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0


class Price(Protocol):
    def cost(self, usage: Usage, tier: str = "") -> float: ...


@dataclass(frozen=True)
class GivenPrice:
    """Dollars per million tokens, at the tier that the settings ask for."""

    input: float
    output: float
    cached: float | None = None
    written: float | None = None
    tier: str = field(default="", kw_only=True)

    def cost(self, usage: Usage, tier: str = "") -> float:
        cached = self.input if self.cached is None else self.cached
        written = self.input * CACHE_WRITE_MARKUP if self.written is None else self.written
        fresh = usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens
        total = fresh * self.input + usage.output_tokens * self.output
        total += usage.cached_tokens * cached + usage.cache_write_tokens * written
        return total * max(1, markup(tier) / markup(self.tier)) / 1e6


@dataclass(frozen=True)
class ListedPrice:
    model: str
    url: str | None

    def cost(self, usage: Usage, tier: str = "") -> float:
        standard = self._listed(usage, "")
        at_tier = self._listed(usage, tier) if tier else standard
        # The list gives its standard rates for a tier that it does not know.
        return standard * markup(tier) if at_tier == standard else at_tier

    def _listed(self, usage: Usage, tier: str) -> float:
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
            price_context={"service_tier": tier} if tier else None,
        )
        return float(calculation.total_price)


def listed_price(model: str, url: str) -> Price | None:
    """The price at this provider or, behind a proxy, at the model's maker."""
    for price in (ListedPrice(model, url), ListedPrice(model, None)):
        with contextlib.suppress(LookupError):
            # The list has entries with no rates, and those are unknown, not free.
            if price.cost(Usage(output_tokens=1000)) > price.cost(Usage()):
                return price
    return None


def worst_case(price: Price, input_tokens: int, output_tokens: int, tier: str) -> float:
    """The most that these tokens can cost, whatever the provider's cache does with the input."""
    splits = ((0, 0), (input_tokens, 0), (0, input_tokens))
    return max(price.cost(Usage(input_tokens, output_tokens, *split), tier) for split in splits)
