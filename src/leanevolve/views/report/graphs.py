"""Graph data for the page: one table of nodes, and named views that each list their roots."""

from collections import defaultdict
from typing import Any

from leanevolve.core.run_events import GoalAdded
from leanevolve.core.values import Step
from leanevolve.runs.reading import History, truth
from leanevolve.search.graph import ProofGraph
from leanevolve.views.report.answer import WORDS, Row, filled
from leanevolve.views.report.timeline import Timeline, proposal_text

MAX_NODES = 20_000
MAX_ALTERNATIVES = 10

type Graph = dict[str, Any]
type Node = dict[str, Any]


def _goal_node(row: Row) -> Node:
    label = f"{row.name} : {row.gist}" if row.gist else row.name
    return {"tag": WORDS[row.status], "tone": row.status, "label": label, "blocks": row.blocks}


def _whole(nodes: dict[str, Node], edges: dict[str, list[tuple[str, str]]]) -> Graph | None:
    """One view, from the nodes that nothing points to. A cycle is entered at its first node."""
    pointed = {child for children in edges.values() for child, _ in children}
    roots: list[tuple[str, str]] = []
    seen: set[str] = set()
    for root in sorted((key for key in nodes if edges.get(key)), key=lambda key: key in pointed):
        roots += [] if root in seen else [(root, "")]
        pending = [root]
        while pending:
            if (key := pending.pop()) not in seen:
                seen.add(key)
                pending += [child for child, _ in edges.get(key, ())]
    table = {
        key: node | {"children": edges.get(key, [])} for key, node in nodes.items() if key in seen
    }
    return {"views": [{"name": "", "roots": roots}], "nodes": table} if roots else None


def _step_node(step: Step, timeline: Timeline) -> Node:
    text = proposal_text(step.proposal)
    lemmas = ", ".join(lemma.split(":", 1)[-1] for lemma in step.waits_on)
    return {
        "tag": "by",
        "tone": "",
        "label": "; ".join(line.strip() for line in step.proposal.proof.splitlines())[:160],
        "blocks": filled(timeline.clip(("Proof", text, "code")), ("Waits on", lemmas, "prose")),
        "children": [(premise, "") for premise in step.premises],
    }


def _grow(nodes: dict[str, Node], proofs: ProofGraph, root: str, timeline: Timeline) -> None:
    """Add the goal and its descendants to `nodes`. Each goal lists its best step first."""
    pending = [root]
    while pending:
        if (goal := pending.pop()) in nodes:
            continue
        best, state = proofs.best_step(goal), proofs.goals[goal].state
        steps = sorted(proofs.steps[goal], key=lambda s: (s is not best, -proofs.step_closure(s)))
        steps = steps[: MAX_ALTERNATIVES if len(nodes) < MAX_NODES // 2 else 1]
        closure = proofs.closure(goal)
        nodes[goal] = {
            "tag": "Closed" if closure == 1 else "Open",
            "tone": "proved" if closure == 1 else "unresolved",
            "label": " ".join(state[max(state.rfind("⊢"), 0) :].split())[:160],
            "note": f"{int(closure * 100)}% closed" if 0 < closure < 1 else "",
            "blocks": [timeline.clip(("Goal", state, "code"))],
            "children": [(f"{goal}/{n}", "") for n in range(len(steps))],
            "alternatives": True,
        }
        for n, step in enumerate(steps):
            nodes[f"{goal}/{n}"] = _step_node(step, timeline)
            pending += step.premises


def of_search(run: History, timeline: Timeline) -> Graph | None:
    """One view for each goal or problem on which a step was made, the deepest proof first."""
    proofs = ProofGraph.from_events(run.events, run.proved_lemmas())
    roots: dict[str, dict[str, str]] = defaultdict(dict)
    for goal in run.of(GoalAdded):
        if goal.root == "hole":
            roots[goal.subject][goal.id] = ""
        elif goal.root == "negation" and proofs.steps[goal.id]:
            roots[goal.subject][goal.id] = "its opposite"
    sizes = {
        subject: sum(step is not None for root in goals for _, step in proofs.walk(root))
        for subject, goals in roots.items()
    }
    nodes: dict[str, Node] = {}
    views = []
    for subject in sorted(filter(sizes.__getitem__, roots), key=lambda s: -sizes[s]):
        if len(nodes) < MAX_NODES:
            for root in roots[subject]:
                _grow(nodes, proofs, root, timeline)
            if subject in run.results and truth(run.results[subject]) == "refuted":
                for root in (root for root, edge in roots[subject].items() if not edge):
                    nodes[root] |= {"tag": "False", "tone": "refuted", "note": ""}
            views.append({"name": subject, "roots": list(roots[subject].items())})
    return {"views": views, "nodes": nodes} if views else None


def of_campaign(run: History, rows: list[Row]) -> Graph | None:
    nodes = {f"goal:{row.name}": _goal_node(row) for row in rows}
    edges = {
        f"goal:{goal['name']}": [(f"goal:{n}", "needs") for n in goal.get("depends_on", ())]
        for goal in run.started.goals
    }
    return _whole(nodes, edges)


def of_ledger(
    rows: list[Row], objects: dict[str, dict[str, Any]], links: list[dict[str, Any]]
) -> Graph | None:
    nodes: dict[str, Node] = {
        identity: {
            "tag": row["type"].capitalize(),
            "tone": "",
            "label": identity.partition(":")[2],
            "blocks": filled(("", row["text"], "code" if row["type"] == "proof" else "prose")),
        }
        for identity, row in objects.items()
        if row["type"] != "goal"
    } | {f"goal:{row.name}": _goal_node(row) for row in rows}
    edges: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for link in links:
        source, relation, target = link["source"], link["relation"], link["target"]
        if source not in nodes or target not in nodes:
            continue
        if relation not in ("proves", "refutes"):
            edges[source].append((target, relation.replace("_", " ")))
        elif not link["actor"].startswith("run:"):  # a run's own evidence is shown in its goal
            edges[target].append(
                (source, "claimed true by" if relation == "proves" else "claimed false by")
            )
    return _whole(nodes, edges)
