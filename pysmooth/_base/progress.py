"""How a call runs: on how many threads, and whether a bar shows its progress."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from pysmooth import _core
from pysmooth._base.arguments import check_flag
from pysmooth._base.extras import require
from pysmooth._base.runtime import check_workers, make_run

# Seconds before a bar appears.
_DELAY = 0.5


class Settings(NamedTuple):
    workers: int | None
    progress: bool

    def running(self, label: str) -> contextlib.AbstractContextManager[_core.Run]:
        """A context for passes over the data. The bar appears only if they take long."""
        return self._with_bar(label) if self.progress else _core.Run(self.workers)

    @contextlib.contextmanager
    def _with_bar(self, label: str) -> Iterator[_core.Run]:
        style = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
        with _bar(label, total=1.0, bar_format=style) as bar:
            steps = itertools.count(2)

            def report(share: float) -> None:
                # The number of passes is not known in advance, and each reports from zero again.
                if share < bar.n:
                    bar.set_description_str(f"{label}, step {next(steps)}", refresh=False)
                bar.n = share
                bar.update(0)

            yield make_run(self.workers, report)
            bar.n = 1.0

    @contextlib.contextmanager
    def searching(self, label: str) -> Iterator[tuple[_core.Run, Callable[[], object]]]:
        """A context for a search. It yields the run, and a function to call after each
        candidate."""
        if not self.progress:
            yield make_run(self.workers), lambda: None
            return
        with _bar(label, bar_format="{desc}: {n} candidates, {elapsed}") as bar:
            # Updating by 0 keeps the elapsed time current during a slow candidate.
            yield make_run(self.workers, lambda _: bar.update(0)), bar.update

    def state(self) -> dict[str, Any]:
        return {"workers": self.workers, "progress": self.progress}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Settings":
        """This does not require tqdm, so that a fit with `progress=True` opens without it."""
        return cls(check_workers(state["workers"]), bool(state["progress"]))

    def each(self, groups: Iterable[int], label: str) -> Iterable[int]:
        """Iterate over groups, with a bar if progress is shown."""
        return _bar(label, iterable=groups, unit=" groups") if self.progress else groups


def _bar(label: str, **options: Any) -> Any:
    return require("tqdm.auto", "progress").tqdm(desc=label, delay=_DELAY, miniters=0, **options)


_DEFAULTS = Settings(None, False)


def check_settings(workers: Any, progress: Any) -> Settings:
    if workers is None and progress is False:
        return _DEFAULTS
    settings = Settings(check_workers(workers), check_flag(progress, "progress"))
    if settings.progress:
        require("tqdm", "progress")
    return settings
