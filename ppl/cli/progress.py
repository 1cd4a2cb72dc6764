"""A progress bar on standard error, when that is a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ppl.errors import printable

PATIENCE = 0.3  # seconds before the bar appears, so that a quick fit does not wait for Rich to load
FRAME = 0.1

Report = tuple[str, float, float | None]
Progress = Callable[[str, float, float | None], None]


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """The method only leaves its latest report, and another thread draws it."""
    if not sys.stderr.isatty():
        yield None
        return
    latest: list[Report] = [("starting", 0, None)]
    finished = threading.Event()

    def report(stage: str, done: float, total: float | None) -> None:
        latest[0] = stage, done, total

    painter = threading.Thread(target=_paint, args=(latest, finished), daemon=True)
    painter.start()
    try:
        yield report
    finally:
        finished.set()
        painter.join()


def _paint(latest: list[Report], finished: threading.Event) -> None:
    if finished.wait(PATIENCE):
        return
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[count]}")
    console = Console(stderr=True)
    bar = Bar(*columns, TimeElapsedColumn(), console=console, transient=True, auto_refresh=False, redirect_stdout=False)
    bar.add_task("", total=None, count="")
    with bar:
        while not finished.is_set():
            stage, done, total = latest[0]
            count = f"{done:,.0f} of {total:,.0f}" if total else f"{done:,.0f}" if done else ""
            # `update` cannot make a total unknown again, and would stop the clock at the end of a stage.
            bar.tasks[0].total, bar.tasks[0].completed = total or None, done
            bar.tasks[0].description, bar.tasks[0].fields["count"] = printable(stage), count
            bar.refresh()
            finished.wait(FRAME)
