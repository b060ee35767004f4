"""What a model's calls can cost at most, and what each did cost."""

import json

from leanevolve.llm.prices import DEAREST_AUTOMATIC_TIER, TEMPLATE_TOKENS, markup, worst_case
from leanevolve.llm.routes import Completion
from leanevolve.llm.target import UNLIMITED_REASONING, Target

# Some servers count a few closing tokens beyond the limit.
SLACK_TOKENS = 64


class Meter:
    """A provider that bills more than was reserved has more reserved for it from then on."""

    def __init__(self, target: Target) -> None:
        self._target = target
        asked = target.tier
        self._tier = DEAREST_AUTOMATIC_TIER if asked == "auto" else asked
        self._reasoning = 0
        self._dearest_usd = 0.0

    def worst_case(self, request_bytes: int, max_tokens: int) -> float:
        """With no `max_tokens`, the cost of reading the request alone."""
        target = self._target
        if not target.price:
            return 0.0
        # A parameter such as `response_format` becomes part of the prompt.
        request_bytes += sum(len(json.dumps(value)) for value in target.spec.parameters.values())
        if not max_tokens:
            return worst_case(target.price, request_bytes + TEMPLATE_TOKENS, 0, self._tier)
        output = max(target.most_output(max_tokens), max_tokens + self._reasoning)
        most = worst_case(target.price, request_bytes + TEMPLATE_TOKENS, output, self._tier)
        return max(most, self._dearest_usd)

    def cost(self, completion: Completion) -> float | None:
        """`None` if the reply does not say."""
        target = self._target
        if not target.price:
            return 0.0
        if not (completion.counted or target.spec.command):
            return None
        tier = completion.tier or self._tier
        return max(target.price.cost(completion.usage, tier), completion.billed_usd)

    def learn(self, completion: Completion, max_tokens: int, reserved_usd: float) -> list[str]:
        """Returns a warning for each way in which the reply cost more than was expected."""
        target, cost = self._target, self.cost(completion)
        if cost is None and reserved_usd and not completion.cut_off:
            return [f"{target.label} gave no token counts, so the worst case is counted."]
        if not cost:
            return []
        warnings = []
        if markup(completion.tier) > markup(self._tier):
            self._tier = completion.tier
            warnings.append(f'{target.label} bills at its dearer "{completion.tier}" rate.')
        output = completion.usage.output_tokens
        if output > target.most_output(max_tokens) + SLACK_TOKENS:
            told = target.spec.reasoning_tokens is not None
            self._reasoning = max(self._reasoning, output, 0 if told else UNLIMITED_REASONING)
            warnings.append(
                f"{target.label} bills output beyond max_tokens, so more is now reserved for each "
                "call. Set reasoning_tokens to the most that it adds."
            )
        elif round(cost - reserved_usd, 9) > 0:
            self._dearest_usd = max(cost, self._dearest_usd)
            warnings.append(f"{target.label} billed more than was reserved for a call.")
        return warnings
