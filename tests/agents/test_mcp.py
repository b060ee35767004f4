"""`leanevolve mcp` as a process, through the SDK's own client."""

import json
import os
import signal
import subprocess
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters
from support.model import Answer, ScriptedModel

from leanevolve.runs.reading import History

COMMAND = ["-m", "leanevolve", "mcp", "--workers", "1"]
HARD = "theorem hard (f : Nat → Nat) (h : ∀ n, f (f n) < f (n + 1)) : ∀ n, f n = n := sorry\n"


def connect(project, *options):
    arguments = [*COMMAND, "--project", str(project), *options]
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ}))


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    assert "\nRecovery: " in result.content[0].text
    return result.content[0].text


def own_files(project):
    ours = {".lake", ".cache", "lake-manifest.json"}
    files = (
        path for path in project.rglob("*") if ours.isdisjoint(path.relative_to(project).parts)
    )
    return {path: path.is_file() and path.read_bytes() for path in files}


@pytest.mark.anyio
async def test_from_an_open_goal_to_an_audited_applied_proof(project, cli):
    file = project / "Proj/Goals.lean"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    original = file.read_bytes()
    async with connect(project, "--allow-write") as client:
        tools = (await client.list_tools()).tools
        assert len(tools) == 8
        assert all(tool.description and tool.output_schema for tool in tools)

        name = (await call(client, "list_goals"))["goals"][0]["name"]
        assert "2 * n" in (await call(client, "show_goal", goal=name))["text"]
        hits = (await call(client, "search_lemmas", query="double", goal=name))["hits"]
        found = {hit["name"] for hit in hits}
        assert "double_zero" in found
        assert found.isdisjoint({"double_eq", "double_later"})

        [left] = (await call(client, "check_proof", goal=name, proof="unfold double"))["open"]
        tried = await call(client, "try_tactics", goal=left["id"], tactics=["rfl", "omega"])
        [proof] = [trial["proof"] for trial in tried["trials"] if trial["status"] == "closes"]
        checked = await call(client, "check_proof", goal=left["id"], proof=proof)
        assert (checked["rung"], checked["open"]) == ("kernel_checked", [])

        run = await call(client, "audit", goal=name)
        assert [(goal["status"], goal["rung"]) for goal in run["goals"]] == [("proved", "audited")]
        assert file.read_bytes() == original
        written = await call(client, "apply", run_dir=run["run_dir"])
        assert written["files"] == ["Proj/Goals.lean"]

        (project / "elsewhere").symlink_to(project.parent)
        for run_dir in ("..", "elsewhere", str(project.parent)):
            assert "outside the project" in await refusal(client, "apply", run_dir=run_dir)
    assert file.read_bytes() == original.replace(b"sorry", b"unfold double\r\n  omega", 1)
    assert cli("replay", "--run-dir", run["run_dir"], cwd=project).code == 0


@pytest.mark.anyio
async def test_without_leave_it_stays_inside_and_neither_writes_nor_spends(project):
    with ScriptedModel(lambda request: "omega") as model:
        settings = f'[model]\nname = "scripted"\nbase_url = "{model.url}"\n'
        (project / "leanevolve.toml").write_text(f'{settings}[strategy]\nname = "agent"\n')
        before, heard = own_files(project), []

        async def listen(progress, total, message):
            heard.append(progress)

        async with connect(project) as client:
            outside = project.parent / "Outside.lean"
            for path in ("../Outside.lean", str(outside), "Proj/Link.lean", ".lake/x.lean"):
                for tool in ("list_goals", "prove"):
                    assert "outside the project" in await refusal(client, tool, paths=[path])
                text = await refusal(client, "show_goal", goal="outside", file=path)
                assert "outside the project" in text
            assert "not a Lean file" in await refusal(client, "list_goals", paths=["lakefile.toml"])
            assert "not a path" in await refusal(client, "list_goals", paths=["a\0b"])
            assert "No open declaration" in await refusal(client, "show_goal", goal="outside")

            await call(client, "check_proof", goal="both", proof="refine ⟨?_, id hq⟩")
            reply = await client.call_tool("prove", {"timeout": 20}, progress_callback=listen)
            run = reply.structured_content
            goals = {goal["name"]: goal for goal in run["goals"]}
            assert "outside" not in goals
            assert (goals["wrong"]["status"], goals["wrong"]["rung"]) == ("refuted", "audited")
            assert goals["both"]["status"] == "proved"
            assert "id hq" in goals["both"]["proof"]
            assert heard and heard == sorted(set(heard))
            assert "--allow-write" in await refusal(client, "apply", run_dir=run["run_dir"])
        assert own_files(project) == before
        assert not model.requests


@pytest.mark.anyio
async def test_cancelling_the_prover_frees_the_worker_and_seals_the_run(project):
    goals = project / "Proj/Goals.lean"
    # Whichever of these the prover tries, the one worker is then busy for a long time.
    slow = "".join(
        f"macro_rules | `(tactic| {tactic}) => `(tactic| sleep 1000000)\n"
        for tactic in ("rfl", "trivial", "decide", "omega")
    )
    goals.write_text(slow + HARD)
    async with connect(project, "--allow-write") as client:
        with anyio.CancelScope() as scope:

            async def listen(progress, total, message):
                if message.startswith("Searched 0 of 1"):
                    scope.deadline = min(scope.deadline, anyio.current_time() + 2)

            await client.call_tool("prove", {"timeout": 3000}, progress_callback=listen)
        assert scope.cancelled_caught
        [folder] = (project / "runs").iterdir()
        with anyio.fail_after(120):
            while not (folder / "inventory.json").exists():
                await anyio.sleep(0.1)
            checked = await call(client, "check_proof", goal="hard", proof="intro n\ncases n")
        assert checked["rung"] == "kernel_checked"
    assert History(folder).outcome == "interrupted"


def test_a_model_needs_leave_to_spend(project, cli):
    reply = cli("mcp", "--model-command", "cat", cwd=project)
    assert reply.code == 2
    assert "--yes" in reply.error["recovery"]
    assert cli("mcp", cwd=project).result["consent"] == {"given": "not_needed"}
    assert cli("mcp").code == 2


def test_output_is_only_the_protocol_and_a_signal_ends_it(project):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    about = {"protocolVersion": "2025-06-18", "capabilities": {}}
    about["clientInfo"] = {"name": "test", "version": "1"}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": about}
    with subprocess.Popen([sys.executable, *COMMAND], cwd=project, text=True, **pipes) as server:
        print(json.dumps(request), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "leanevolve"
        server.send_signal(signal.SIGTERM)
        assert server.wait(60) == 130
        assert server.stdout.read() == ""
        assert "Traceback" not in server.stderr.read()


@pytest.mark.anyio
async def test_the_caps_cover_all_calls_and_a_cancelled_one_counts(project):
    (project / "Proj/Goals.lean").write_text(HARD)
    (project / "leanevolve.toml").write_text("[strategy]\nprepass = false\nlemmas = 0\n")
    with ScriptedModel(lambda request: Answer(text="omega", delay=600)) as model:
        async with connect(project, *model.options, "--max-calls", "1") as client:
            with anyio.fail_after(120):
                async with anyio.create_task_group() as calls:
                    calls.start_soon(client.call_tool, "prove")
                    while not model.requests:
                        await anyio.sleep(0.1)
                    calls.cancel_scope.cancel()
                second = await call(client, "prove", goal="hard", timeout=10)
    assert (second["model_calls"], len(model.requests)) == (0, 1)
    assert "budget" in second["goals"][0]["reason"]
