"""The progress bar."""

import io
import sys
import threading

from ppl.cli import progress


class Terminal(io.StringIO):
    def __init__(self, awaited):
        super().__init__()
        self.awaited, self.seen = awaited, threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if self.awaited in text:
            self.seen.set()
        return super().write(text)


def test_a_terminal_gets_the_stage_and_the_count_and_its_cursor_back(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal("1,200 of 4,000"))
    with progress.progress_bar() as report:
        report("[red]sampling", 1200, 4000)
        assert terminal.seen.wait(30)
    assert "[red]sampling" in terminal.getvalue()
    assert terminal.getvalue().rfind("\x1b[?25h") > terminal.getvalue().rfind("\x1b[?25l")


def test_a_pipe_gets_nothing(capsys):
    with progress.progress_bar() as report:
        assert report is None
    assert capsys.readouterr() == ("", "")
