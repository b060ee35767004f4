"""The MCP tools. An agent reads their docstrings and the descriptions of their arguments."""

from importlib.metadata import version
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations
from pydantic import Field

from leanevolve.api.answers import Checked, Lemmas, Listing, Proved, Shown, Trials, Written
from leanevolve.api.jobs import Job
from leanevolve.api.session import MAX_HITS, MAX_TACTIC_SECONDS, MAX_TACTICS, Session
from leanevolve.core.errors import UsageError
from leanevolve.mcp.calls import answer

INSTRUCTIONS = """\
Fills the `sorry`s of one Lean 4 project. Start with list_goals, then try prove: it audits what it \
finds and tells you when a statement is false. For what stays open, write a proof with \
check_proof, leaving `sorry` where you are unsure; close the goals that it returns by their ids, \
or call prove again, which goes on from your steps. Then audit, and apply the run_dir.
A result's `rung` says how far it was checked: none, elaborated, kernel_checked, audited. Only the \
status `proved`, at the rung `audited`, is a proof. Every call reads the files as they are saved.
"""

GoalKey = Annotated[
    str, Field(description="A declaration's name, or the id of a goal from an earlier result.")
]
File = Annotated[
    str | None,
    Field(description="The Lean file. Needed only for an ambiguous name or a non-module file."),
]
Paths = Annotated[
    tuple[str, ...],
    Field(description="Lean files or folders, relative to the project. By default, all of it."),
]
Helpers = Annotated[
    str, Field(description="Theorems that the proof uses, to go before the declaration.")
]


def build_server(session: Session, may_write: bool, may_spend: bool) -> MCPServer:
    permissions = (
        f"apply {'may write' if may_write else 'is refused, so show the user the `diff`'}. "
        f"prove {'may call a paid model, under caps' if may_spend else 'calls no model'}."
    )
    server: MCPServer = MCPServer(
        "leanevolve",
        instructions=INSTRUCTIONS + permissions,
        version=version("leanevolve"),
        log_level="WARNING",
    )
    reads = ToolAnnotations(read_only_hint=True, open_world_hint=False)

    def records(open_world: bool) -> ToolAnnotations:
        return ToolAnnotations(
            read_only_hint=False, destructive_hint=False, open_world_hint=open_world
        )

    @server.tool(annotations=reads)
    async def list_goals(context: Context, paths: Paths = ()) -> Listing:
        """List the declarations that have a `sorry`, with each hole's goal and its id.

        An error under `errors` blocks only its own declaration and the proofs that use it.
        """
        return await answer(context, lambda job: session.goals(*paths, job=job))

    @server.tool(annotations=reads)
    async def show_goal(context: Context, goal: GoalKey, file: File = None) -> Shown:
        """Show one declaration: its text and imports, the `draft` that the steps checked so far
        make, and the goals that are still `open`, with their current ids.
        """
        return await answer(context, lambda job: session.show(goal, file=file, job=job))

    @server.tool(annotations=reads)
    async def check_proof(
        context: Context,
        goal: GoalKey,
        proof: Annotated[str, Field(description="The tactics that replace the `sorry`.")],
        helpers: Helpers = "",
        file: File = None,
    ) -> Checked:
        """Have Lean's kernel check tactics at a goal, and keep them as a step if they pass.

        The proof starts from the goal's state, with its hypotheses already introduced. It may use
        `sorry` or stop early: `goals` then gives what it leaves, and each id can be the `goal` of
        another check. `open` is what is left of the whole declaration; once that is empty, call
        audit. A refusal is a normal result, with Lean's `messages`. No file changes.
        """
        return await answer(
            context, lambda job: session.check(goal, proof, helpers=helpers, file=file, job=job)
        )

    @server.tool(annotations=reads)
    async def try_tactics(
        context: Context,
        goal: GoalKey,
        tactics: Annotated[
            list[str],
            Field(
                description="Alternatives, not a sequence.", min_length=1, max_length=MAX_TACTICS
            ),
        ],
        seconds: Annotated[
            float, Field(description="The limit for each.", gt=0, le=MAX_TACTIC_SECONDS)
        ] = 5,
        file: File = None,
    ) -> Trials:
        """Try several tactics on one goal, and see for each whether it closes the goal, which
        goals it leaves, or why it fails. `exact?` and `simp?` give their advice in `messages`.

        You may try further tactics at the ids of the goals left. No step is kept and the kernel is
        not asked: pass the tactics that you choose, one after another, to check_proof.
        """
        return await answer(
            context,
            lambda job: session.try_tactics(goal, tactics, seconds=seconds, file=file, job=job),
        )

    @server.tool(annotations=reads)
    async def search_lemmas(
        context: Context,
        query: Annotated[
            str, Field(description="Words, a formula, or a name that may be misspelt.")
        ] = "",
        goal: Annotated[
            str | None, Field(description="A name or id: only lemmas that this goal can use.")
        ] = None,
        k: Annotated[int, Field(description="How many lemmas.", ge=1, le=MAX_HITS)] = 16,
        file: File = None,
    ) -> Lemmas:
        """Find proved lemmas in the project and its imports. With a goal and no query, find those
        that fit the goal. The first search builds an index, which can take minutes.
        """
        return await answer(
            context, lambda job: session.search(query, goal=goal, k=k, file=file, job=job)
        )

    @server.tool(annotations=records(may_spend))
    async def prove(
        context: Context,
        goal: Annotated[
            str | None, Field(description="A declaration's name. By default, all under `paths`.")
        ] = None,
        paths: Paths = (),
        timeout: Annotated[
            float | None, Field(description="Seconds for each declaration.", gt=0)
        ] = None,
    ) -> Proved:
        """Search for proofs and counterexamples, going on from the steps that check_proof kept.

        Each declaration ends `proved` or `refuted`, both audited, or `unresolved` with a reason.
        No Lean file changes: pass `run_dir` to apply. It reports progress and can be cancelled.
        """
        goals = [goal] if goal else []
        return await answer(
            context, lambda job: session.prove(*goals, paths=paths, timeout=timeout, job=job)
        )

    @server.tool(annotations=records(False))
    async def audit(context: Context, goal: GoalKey, file: File = None) -> Proved:
        """Turn the steps that check_proof kept for a declaration into an audited proof.

        Fresh processes build the whole edited file and check its statements and axioms, which
        takes seconds. No Lean file changes: if the status is `proved`, pass `run_dir` to apply.
        """
        return await answer(context, lambda job: session.audit(goal, file=file, job=job))

    @server.tool(annotations=ToolAnnotations(destructive_hint=True, open_world_hint=False))
    async def apply(
        context: Context,
        run_dir: Annotated[str, Field(description="The `run_dir` from prove or audit.")],
    ) -> Written:
        """Write a run's proofs in place of their `sorry`s, after auditing them against the files as
        they are now. No edit is overwritten. The server must have been started with --allow-write.
        """

        def write(job: Job) -> Written:
            if not may_write:
                raise UsageError(
                    "Writing files needs --allow-write.",
                    "Ask the user to add --allow-write to `leanevolve mcp`, or to run"
                    " `leanevolve apply --run-dir` with this run.",
                )
            return session.apply(run_dir, job=job)

        return await answer(context, write)

    return server
