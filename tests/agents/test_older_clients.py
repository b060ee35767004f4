"""A client of the protocol's first revision knows no structured content, so text must do."""

import json
import subprocess
import sys

from support.projects import make_project


def test_a_client_of_the_first_revision_gets_results_and_refusals_as_text(workspace):
    make_project(workspace, {"Proj.lean": "theorem same (n : Nat) : n = n := by\n  sorry\n"})
    command = [sys.executable, "-m", "leanevolve", "mcp"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as server:

        def send(method, **fields):
            message = {"jsonrpc": "2.0", "method": method, **fields}
            print(json.dumps(message), file=server.stdin, flush=True)

        def ask(method, **parameters):
            send(method, id=method, params=parameters)
            return json.loads(server.stdout.readline())["result"]

        client = {"name": "test", "version": "1"}
        hello = ask("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=client)
        assert hello["protocolVersion"] == "2024-11-05"
        send("notifications/initialized")
        assert {tool["inputSchema"]["type"] for tool in ask("tools/list")["tools"]} == {"object"}
        (listed,) = ask("tools/call", name="list_goals")["content"]
        assert "n = n" in json.dumps(json.loads(listed["text"]))
        assert ask("tools/call", name="show_goal", arguments={"goal": "other"})["isError"]
        server.stdin.close()
        assert server.wait(60) == 0
