"""Runs a request's blocking work on a thread, with progress reports and cancellation."""

import asyncio
import itertools
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

from leanevolve.api.jobs import Job
from leanevolve.core.errors import InfrastructureError, LeanEvolveError

TICK_SECONDS = 0.25
# Clients may give up on a request that stays silent.
HEARTBEAT_SECONDS = 2.0


def in_background[T](work: Callable[[], T]) -> Future[T]:
    """Run `work` on a daemon thread, so that it cannot block the process from exiting."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _tool_error(error: LeanEvolveError) -> ToolError:
    return ToolError(f"{error.exit_class.name}: {error.message}\nRecovery: {error.recovery}")


async def answer[T](context: Context[Any, Any], work: Callable[[Job], T]) -> T:
    latest, sent, sent_at = "Waiting for Lean", "Waiting for Lean", time.monotonic()

    def on_progress(text: str) -> None:
        nonlocal latest
        latest = text

    job, counts = Job(on_progress), itertools.count(1)
    future = asyncio.wrap_future(in_background(lambda: work(job)))
    try:
        while not (await asyncio.wait([future], timeout=TICK_SECONDS))[0]:
            if latest != sent or time.monotonic() - sent_at > HEARTBEAT_SECONDS:
                sent, sent_at = latest, time.monotonic()
                await context.report_progress(next(counts), None, sent)
        return future.result()
    except LeanEvolveError as error:
        raise _tool_error(error) from None
    except Exception as bug:
        logging.getLogger(__name__).exception("Internal error")
        recovery = "Report this as a bug, with the server's standard error."
        raise _tool_error(InfrastructureError(f"Internal error: {bug!r}", recovery)) from None
    finally:
        if future.cancel():
            in_background(job.cancel)
