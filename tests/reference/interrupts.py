"""Ctrl-C at a moment that is counted in calls, so that the machine's speed cannot move it."""

import inspect
import sys
import time
from unittest import mock

from pysmooth import _core

# In seconds. The core polls for signals before a task, if its last poll was over 50 ms ago.
_UNTIL_A_POLL_IS_DUE = 0.07


class CtrlC:
    """Raises KeyboardInterrupt once pysmooth has called `after_calls` of its Python functions.

    With `polls` of 0 it does so at the next such call. Otherwise it does so inside the core, at
    that many polls for signals later.
    """

    def __init__(self, after_calls, polls):
        self.after_calls, self.polls = after_calls, polls
        self.calls, self.pressed = 0, False

    def _press_or_wait(self):
        if self.polls == 0:
            self.pressed = True
            raise KeyboardInterrupt
        time.sleep(_UNTIL_A_POLL_IS_DUE)

    def _on_event(self, frame, event, _):
        # Python discards an exception from a generator that it is closing.
        plain = event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR
        if plain and frame.f_globals.get("__name__", "").startswith("pysmooth."):
            self.calls += 1
            if self.calls == self.after_calls + 1:
                self._press_or_wait()

    def _on_poll(self, _):
        if self.calls > self.after_calls and not self.pressed:
            self.polls -= 1
            self._press_or_wait()

    def ends(self, function, *arguments):
        """Whether the call ended with KeyboardInterrupt."""
        run = _core.Run
        with mock.patch.object(
            _core, "Run", lambda workers=None, _=None: run(workers, self._on_poll)
        ):
            sys.setprofile(self._on_event)
            try:
                function(*arguments)
            except KeyboardInterrupt:
                if self.pressed:
                    return True
                raise
            finally:
                sys.setprofile(None)
        return False


def count_calls(function, *arguments):
    """How many of pysmooth's Python functions the call runs."""
    never = CtrlC(after_calls=sys.maxsize, polls=0)
    never.ends(function, *arguments)
    return never.calls
