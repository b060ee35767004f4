"""The process that runs ShinkaEvolve 0.0.7. It holds no key, no Lean and no part of the record.

Shinka keeps the population, and chooses each generation's island, parent, inspirations and kind
of patch. We speak JSON lines with `shinka_link`: one start message comes in; then each choice goes
out, and its answer brings the child with its score. Most hooks used here are private to Shinka,
which is why its version is pinned.
"""

import asyncio
import json
import os
import random
import re
import sys
import uuid
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
from shinka.core import EvolutionConfig, ShinkaEvolveRunner
from shinka.database import DatabaseConfig, Program
from shinka.edit import apply_diff, apply_full
from shinka.edit.async_apply import apply_patch_async
from shinka.launch import LocalJobConfig
from shinka.utils import languages

LANGUAGE = "lean4"
START, END = "-- EVOLVE-BLOCK-START", "-- EVOLVE-BLOCK-END"

type Json = dict[str, Any]
type Patch = tuple[str | None, Json, bool]


def teach_lean() -> None:
    """Make `language="lean4"` known to Shinka, with markers in Lean's comment syntax."""
    start, end = (re.compile(rf"(?m)^[ \t]*{marker}[ \t]*$") for marker in (START, END))
    languages._LANGUAGE_EXTENSIONS[LANGUAGE] = "lean"
    languages._EVOLVE_COMMENT_PREFIXES[LANGUAGE] = "--"
    languages._LANGUAGE_FENCE_TAGS[LANGUAGE] = (LANGUAGE, "lean")
    languages._EVOLVE_MARKER_PATTERNS[LANGUAGE] = (start, end)
    languages._EVOLVE_MARKER_EXAMPLES[LANGUAGE] = (START, END)
    for module in (apply_diff, apply_full):
        module.EVOLVE_START, module.EVOLVE_END = start, end


def _code(block: str) -> str:
    # Shinka ends a reply at the first fence, even one inside a comment.
    return f"{START}\n{block.replace('```', '` ` `')}{END}\n"


class Scheduler:
    """Hands Shinka the verdicts that came with the answers, so no job is ever still running."""

    def __init__(self) -> None:
        self.results: dict[str, Json] = {}

    async def submit_async_nonblocking(self, exec_fname: str, results_dir: str) -> str:
        return results_dir

    async def batch_check_status_async(self, jobs: Sequence[object]) -> list[bool]:
        return [False] * len(jobs)

    async def get_job_results_async(self, job_id: str, results_dir: str) -> Json:
        return self.results[job_id]

    async def cancel_job_async(self, job_id: str) -> bool:
        return True

    def shutdown(self) -> None:
        self.results.clear()


class ShinkaRunner(ShinkaEvolveRunner):  # type: ignore[misc]
    def __init__(self, start: Json, channel: IO[str]) -> None:
        self.start, self.channel = start, channel
        self.answers: dict[int, asyncio.Future[Json]] = {}
        evolution = EvolutionConfig(
            language=LANGUAGE,
            results_dir="results",
            num_generations=start["last"] + 1,
            # One question per generation, so that the plan's number of calls holds.
            max_patch_resamples=1,
            max_novelty_attempts=1,
            # A placeholder that needs no key. Shinka's own clients are never called.
            llm_models=["local/unused@http://unused.invalid"],
            llm_dynamic_selection=None,
            embedding_model=None,
        )
        super().__init__(
            evolution,
            LocalJobConfig(),
            DatabaseConfig(**start["database"]),
            verbose=False,
            max_evaluation_jobs=start["parallel"],
            max_proposal_jobs=start["parallel"],
            max_db_workers=1,
            init_program_str=_code(""),
        )
        self.scheduler = Scheduler()

    def _validate_concurrency_settings(self, *wanted: int) -> tuple[int, ...]:
        """Shinka would clamp these to the number of cores, but a proposal mostly waits."""
        return wanted[:3]

    async def _setup_initial_program(self, _: str) -> None:
        """Fill the population from the record: the seed and, after a resume, all that followed."""
        seed, *later = self.start["history"]
        self.db.add(self._program(seed, None))
        seeds = {program.island_idx: program.id for program in self.db.get_all_programs()}
        ids: dict[str, str] = {}
        for member in later:
            parent = ids.get(member["parent"], seeds[member["island"]])
            ids[member["metrics"]["private"]["address"]] = self.db.add(
                self._program(member, parent)
            )
        self.completed_generations = len(self.start["history"])
        self.next_generation_to_submit = self.start["first"]

    def _program(self, member: Json, parent: str | None) -> Program:
        return Program(
            id=str(uuid.uuid4()),
            code=_code(member["block"]),
            parent_id=parent,
            generation=member["generation"],
            correct=member["correct"],
            combined_score=member["metrics"]["combined_score"],
            public_metrics=member["metrics"]["public"],
            private_metrics=member["metrics"]["private"],
        )

    async def _run_patch_async(
        self,
        parent: Program,
        archive: list[Program],
        top: list[Program],
        generation: int,
        *_: Any,
        **__: Any,
    ) -> Patch:
        kind = self.prompt_sampler.sample(parent, archive, top)[2]
        return await self._ask(generation, str(kind), parent, archive + top)

    async def _run_fix_patch_async(
        self, parent: Program, ancestors: list[Program], generation: int, **_: Any
    ) -> Patch:
        return await self._ask(generation, "fix", parent, ancestors)

    async def _ask(
        self, generation: int, kind: str, parent: Program, others: list[Program]
    ) -> Patch:
        self.answers[generation] = asyncio.get_running_loop().create_future()
        choice = {
            "generation": generation,
            "island": parent.island_idx,
            "patch": kind,
            "parent": parent.private_metrics["address"],
            "inspirations": [other.private_metrics["address"] for other in others],
        }
        print(json.dumps(choice), file=self.channel, flush=True)
        child = (await self.answers[generation])["child"]
        about = {"patch_type": kind}
        if child is None:
            return None, about, False
        folder = f"{self.results_dir}/gen_{generation}"
        self.scheduler.results[f"{folder}/results"] = {
            "correct": {"correct": child["correct"]},
            "metrics": child["metrics"],
        }
        patch = f"```{LANGUAGE}\n{_code(child['block'])}```"
        *_, error, diff, _ = await apply_patch_async(parent.code, patch, folder, LANGUAGE, "full")
        return diff, about, error is None

    async def _cleanup_proposal_task_state(self, **state: Any) -> None:
        await super()._cleanup_proposal_task_state(**state)
        self.slot_available.set()  # or a generation with no child costs five idle seconds

    async def serve(self) -> None:
        evolution = asyncio.create_task(self.run_async())
        # Threads that wait on our input would hold up an ordinary exit.
        evolution.add_done_callback(lambda task: _leave(task.exception()))
        while line := await asyncio.to_thread(sys.stdin.readline):
            answer = json.loads(line)
            self.answers.pop(answer["generation"]).set_result(answer)
        _leave(None)


def _leave(error: BaseException | None) -> None:
    if error:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(1 if error else 0)


def main() -> None:
    # Shinka prints freely, so the protocol keeps standard output to itself.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    start = json.loads(sys.stdin.readline())
    random.seed(start["seed"])
    np.random.seed(start["seed"])
    teach_lean()
    asyncio.run(ShinkaRunner(start, channel).serve())


if __name__ == "__main__":
    main()
