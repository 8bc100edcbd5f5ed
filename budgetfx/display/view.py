"""What a verb says about how its result is shown."""

from dataclasses import dataclass
from importlib import import_module

from budgetfx.display.terminal import terminal_text
from budgetfx.display.wording import headline
from budgetfx.results.result import Result


@dataclass(frozen=True, kw_only=True)
class View:
    main_file: str | None  # which a user may have one of already; None if the verb writes its own
    terminal: tuple[str, ...]  # the tables that it shows, in this order
    plots: str | None = None  # the file under display/ whose `figures` draws them
    page: tuple[str, ...] | None = None  # the page's tables, if not all
    folded: tuple[str, ...] = ()  # those that a plot or another table sums up
    least_plotted: int = 0  # rows; with fewer, the table says more than a plot would
    loss_label: str = "Test loss"

    def text(self, result: Result) -> str:
        return terminal_text(result, self.terminal, self.loss_label)

    def files(self, result: Result, runs_at: str = ".") -> dict[str, bytes]:
        """Return the page and the plots by name. A sweep's page links to runs under `runs_at`."""
        from budgetfx.display.page import render

        images = {}
        if self.plots and max(map(len, result.tables.values())) >= self.least_plotted:
            from budgetfx.display import canvas

            figures = import_module(f"budgetfx.display.{self.plots}").figures
            images = canvas.draw(figures, result)
        tables = [name for name in self.page or result.tables if len(result.tables[name])]
        return render(
            result, headline(result, self.loss_label), images, tables, self.folded, runs_at
        )
