"""The one way to run work on threads: goals, audits, candidates and a campaign's turns."""

import math
import queue
import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence

TICK_SECONDS = 0.5

# A piece of work. The tasks that it returns run next, in its group.
type Task = Callable[[], "Iterable[Task] | None"]


def run_tasks(
    tasks: Iterable[tuple[Hashable, Task]],
    slots: Callable[[], int],
    max_groups: float = math.inf,
    tick: Callable[[], object] = lambda: None,
) -> None:
    """Run `(group, task)` pairs in order, at most `slots()` at once and from `max_groups` groups.

    Tasks run on daemon threads while the caller only waits and calls `tick`. So the first error,
    or Ctrl-C, is raised at once, and the caller can then stop the work that is still running.
    """
    unread = iter(tasks)
    upcoming = next(unread, None)
    follow_ups: deque[tuple[Hashable, Task]] = deque()
    running: Counter[Hashable] = Counter()
    ended: queue.SimpleQueue[tuple[Hashable, list[Task] | BaseException]] = queue.SimpleQueue()

    def run(group: Hashable, task: Task) -> None:
        try:
            ended.put((group, list(task() or ())))
        except BaseException as error:
            ended.put((group, error))

    while upcoming or follow_ups or running:
        while running.total() < slots():
            if follow_ups:
                group, task = follow_ups.popleft()
            elif upcoming and (upcoming[0] in running or len(running) < max_groups):
                (group, task), upcoming = upcoming, next(unread, None)
            else:
                break
            running[group] += 1
            threading.Thread(target=run, args=(group, task), daemon=True).start()
        try:
            group, outcome = ended.get(timeout=TICK_SECONDS)
        except queue.Empty:
            tick()
            continue
        if isinstance(outcome, BaseException):
            raise outcome
        running -= Counter([group])
        follow_ups += ((group, task) for task in outcome)
        tick()


def parallel_map[S, T](work: Callable[[S], T], items: Sequence[S], threads: int) -> list[T]:
    results: dict[int, T] = {}

    def task(index: int) -> Task:
        return lambda: results.update({index: work(items[index])})

    run_tasks(((None, task(index)) for index in range(len(items))), lambda: threads)
    return [results[index] for index in range(len(items))]
