"""Reading `--spotlight 'GOAL for N turns'`."""

import re
from collections.abc import Sequence

from leanevolve.campaign.settings import MAX_STEPS
from leanevolve.core.errors import UsageError
from leanevolve.core.validation import Strict, suggestion
from leanevolve.project.config import Config

_TURNS = re.compile(r"\sfor\s+([0-9]{1,9})\s+turns?\Z", re.IGNORECASE)


class Spotlight(Strict):
    goal: str
    turns: int


def parse_schedule(texts: Sequence[str], config: Config) -> list[Spotlight]:
    names = [goal.name for goal in config.goals]
    schedule: dict[str, Spotlight] = {}
    for text in (given.strip() for given in texts):
        found = _TURNS.search(text)
        if not found or not 1 <= int(found[1]) <= MAX_STEPS:
            raise UsageError(
                f"The Spotlight {text[:200]!r} is not 'GOAL for N turns', "
                f"with N from 1 to {MAX_STEPS:,}.",
                f"Write it as --spotlight '{names[-1]} for 3 turns'.",
            )
        goal = text[: found.start()].strip()
        if goal not in names:
            raise UsageError(
                f'There is no goal "{goal[:200]}"{suggestion(goal[:200], names)}.',
                f"Aim the Spotlight at one of: {', '.join(names)}.",
            )
        # Naming a goal again gives it more turns.
        earlier = schedule[goal].turns if goal in schedule else 0
        schedule[goal] = Spotlight(goal=goal, turns=earlier + int(found[1]))
    return list(schedule.values())
