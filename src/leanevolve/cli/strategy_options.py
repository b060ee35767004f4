"""The options that choose and limit a strategy, for `prove` and `bench`."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

_NAMES = "auto (the default), builtin, sample, agent, plan, recursive or evolve"


@dataclass(frozen=True)
class StrategyOptions:
    strategy: Annotated[str | None, Option(help=f"How to search: {_NAMES}.")] = None
    preset: Annotated[str | None, Option(help="An ablation of `plan`: C1 to C5.")] = None
    timeout: Annotated[float | None, Option(help="Seconds per goal.")] = None
    prepass: Annotated[
        bool | None, Option("--prepass/--no-prepass", help="Try the free provers before a model.")
    ] = None
    lemmas: Annotated[int | None, Option(help="Retrieved lemmas in a prompt.")] = None
    attempts: Annotated[
        int | None, Option(help="Proofs that `sample` draws; tries at a subgoal of `plan`.")
    ] = None
    turns: Annotated[
        int | None, Option(help="Calls per goal in agent, plan and recursive; rounds in evolve.")
    ] = None
    formalize_claims: Annotated[
        bool | None, Option("--formalize-claims", help="C2: measure the false-positive rate.")
    ] = None
    prose_first: Annotated[
        bool | None, Option("--prose-first", help="recursive: skip the direct attempt in Lean.")
    ] = None
    max_depth: Annotated[int | None, Option(help="recursive: how deep lemmas may nest.")] = None
    decomposition: Annotated[
        bool | None, Option("--decomposition/--no-decomposition", help="evolve: steps with holes.")
    ] = None
    repair: Annotated[
        bool | None, Option("--repair/--no-repair", help="evolve: the model mends failed steps.")
    ] = None
    recombination: Annotated[
        bool | None, Option("--recombination/--no-recombination", help="evolve: use the library.")
    ] = None

    def settings(self) -> dict[str, Any]:
        return {
            "name": self.strategy,
            "preset": self.preset,
            "timeout": self.timeout,
            "prepass": self.prepass,
            "lemmas": self.lemmas,
            "sample": {"attempts": self.attempts},
            "agent": {"turns": self.turns},
            "plan": {
                "attempts": self.attempts,
                "calls": self.turns,
                "formalize_claims": self.formalize_claims,
            },
            "recursive": {
                "turns": self.turns,
                "prose_first": self.prose_first,
                "depth": self.max_depth,
            },
            "evolve": {
                "rounds": self.turns,
                "decomposition": self.decomposition,
                "repair": self.repair,
                "recombination": self.recombination,
            },
        }
