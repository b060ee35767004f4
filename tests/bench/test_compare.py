import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.records import call, result, write_run

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.runs.reading import History
from leanevolve.views import comparison
from leanevolve.workflows.compare import statistics
from leanevolve.workflows.compare.comparison import compare

HOSTILE = "a|b_c & <i>50%</i> \\input{x} [y](z) $#\n~^\x1b[2J"


def run(solved, names=range(30), extra=(), **started):
    results = [result(f"p{n}", "proved" if n in solved else "unresolved") for n in names]
    return History(write_run([*results, *extra], "bench", **started))


def test_published_values():
    assert [round(100 * end, 1) for end in statistics.wilson(24, 30)] == [62.7, 90.5]
    pairs = [(4, 0), (5, 1), (10, 0), (0, 0)]
    assert [round(statistics.mcnemar(*pair), 3) for pair in pairs] == [0.125, 0.219, 0.002, 1]


@settings(max_examples=30)
@given(st.integers(0, 40), st.integers(0, 40), st.integers(1, 400))
def test_the_bootstrap_interval_holds_the_difference_in_either_order(first, second, agreeing):
    problems = first + second + agreeing
    low, high = statistics.bootstrap_difference(first, second, problems)
    assert -1 <= low <= (first - second) / problems <= high <= 1
    if first != second:
        assert statistics.bootstrap_difference(second, first, problems) == (-high, -low)


def test_a_large_bootstrap_agrees_with_the_normal_interval():
    half = 1.96 * ((0.3 - 0.1**2) / 10_000) ** 0.5
    expected = pytest.approx((0.1 - half, 0.1 + half), abs=0.0005)
    assert statistics.bootstrap_difference(2000, 1000, 10_000) == expected


def test_every_pair_is_tested_and_corrected():
    sizes = {"plan": 24, "sample": 20, "builtin": 14}
    found = compare([run(range(size), strategy=name) for name, size in sizes.items()])
    assert [(r["label"], r["solved"]) for r in found["runs"]] == list(sizes.items())
    assert found["notes"] == []
    assert [(p["only_first"], p["only_second"], p["p_bonferroni"]) for p in found["pairs"]] == [
        (4, 0, pytest.approx(0.375)),
        (10, 0, pytest.approx(3 / 512)),
        (6, 0, pytest.approx(3 / 32)),
    ]


def test_runs_are_compared_on_what_they_share_and_it_says_so():
    costs = [("model_call", call("p0", 5.0)), ("model_call", call("p2", 1.0, cost_usd=0.25))]
    first = run({0, 2, 3}, range(5), costs)
    second = run({2}, range(2, 9), [result("p4", statement="another theorem")])
    found = compare([first, second])
    assert found["shared"] == 2
    assert "compared on the 2 that they share" in found["notes"][0] and "p4" in found["notes"][1]
    summary = found["runs"][0]
    assert (summary["cost_per_solved_usd"], summary["nominal_per_solved_usd"]) == (0.125, 0.5)
    assert summary["by_spend"] == [[0, 0.5], [1, 1]]
    assert len({each["label"] for each in compare([first, first, second])["runs"]}) == 3
    with pytest.raises(UsageError, match="no problem in common"):
        compare([first, run({}, [40])])


def test_a_problem_that_one_run_could_not_read_stays_in_the_denominator():
    unread = [result("p1", "unresolved", stop="statement", statement="as written")]
    runs = [run({0, 1}, range(2), data_sha256="d"), run({0}, range(2), unread, data_sha256="d")]
    assert [summary["rate"] for summary in compare(runs)["runs"]] == [1, 0.5]


def test_only_audited_proofs_are_solved_and_stops_are_told_from_failures():
    results = [
        result("late", "unresolved"),
        result("late", attempts=3, error_classes=["syntax", "syntax"]),
        result("warm", rung="kernel_checked", stop="audit"),
        result("false", "refuted"),
        result("poor", "unresolved", stop="budget"),
        result("down", "unresolved", stop="provider") | {"a_later_field": 1},
    ]
    [summary] = compare([run({}, [], results)])["runs"]
    assert (summary["solved"], summary["refuted"], summary["total"]) == (1, 1, 4)
    assert summary["stops"] == {"audit": 1, "budget": 1, "provider": 1}
    assert (summary["error_classes"], summary["by_attempts"]) == ({"syntax": 1}, [[3, 0.25]])


def test_false_positives_are_claims_that_lean_tried_and_never_confirmed():
    stages = ["formalized", "not_formalized", "not_formalized", ""]
    claims = [result(f"p{n}", "unresolved", claimed=True, stage=s) for n, s in enumerate(stages)]
    judge = run({}, [], [*claims, result("p4", "unresolved", claimed=False)])
    alone = compare([judge])["runs"][0]
    assert alone["solved"] == 0
    assert [alone["claims"][key] for key in ("claimed", "checked", "false_positives")] == [4, 3, 2]
    helped = compare([judge, run({1, 3}, range(5))])["runs"]
    assert (helped[0]["claims"]["false_positive_rate"], helped[1]["claims"]) == (0.25, None)


def test_an_edited_run_is_refused():
    folder = run({0}, range(2)).folder
    log = folder / "events.jsonl"
    log.write_text(log.read_text().replace("unresolved", "proved"))
    with pytest.raises(ValidationError, match="event 2"):
        History(folder)


def test_names_are_escaped_in_each_format():
    found = compare([run({0}, range(2), strategy=HOSTILE)])
    assert (
        r"| a\|b\_c &amp; &lt;i&gt;50%&lt;/i&gt; \\input{x} \[y\](z) \$\# \~^�\[2J | 1 of 2 |"
        in comparison.markdown(found)
    )
    assert (
        r"a\textbar{}b\_c \& \textless{}i\textgreater{}50\%\textless{}/i\textgreater{}"
        r" \textbackslash{}input\{x\} {[}y{]}(z) \$\# \textasciitilde{}\textasciicircum{}"
    ) in comparison.latex(found)


def test_the_same_runs_give_the_same_bytes_wherever_they_lie(cli, workspace):
    extra = [("model_call", call("p1", 0.01)), result("p0", error_classes=list("abcdef"))]
    runs = [run(range(24), extra=extra, strategy=HOSTILE).folder, run(range(20)).folder]
    moved = [shutil.copytree(folder, workspace / f"moved {n}") for n, folder in enumerate(runs)]
    for form in ("json", "html"):
        printed = cli(
            "compare", *runs, "--format", form, as_json=False, env={"PYTHONHASHSEED": "1"}
        )
        saved = cli("compare", *moved, "--output", f"out.{form}", env={"PYTHONHASHSEED": "2"})
        assert (workspace / saved.result["path"]).read_text() == printed.stdout
    assert json.loads((workspace / "out.json").read_text())["pairs"][0]["p"] == 0.125
    shown = cli("compare", *runs, as_json=False, env={"COLUMNS": "200"}).stdout
    assert "62.7% to 90.5%" in shown and "<i>50%</i>" in shown and "\x1b" not in shown
