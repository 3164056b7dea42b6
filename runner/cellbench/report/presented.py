"""The `Results` class of the Python API: the tables, with their figures and answers."""

from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from cellbench.analysis.measured import Measured
from cellbench.analysis.pooled import completion_by_size
from cellbench.analysis.robustness import robustness_table
from cellbench.analysis.settings import compare_settings
from cellbench.report.answer import (
    Answer,
    answers,
    ranking_table,
    recommendations_table,
    robustness_of,
)
from cellbench.report.wording.assumptions import assumptions
from cellbench.report.wording.settings import SettingAnswer, setting_sentences

if TYPE_CHECKING:
    from cellbench.report.plots import Plots


class Results(Measured):
    """The tables, figures and answers of one experiment.

    `runs` has a row for each flow of each run. Flow 0 is the one under test.
    """

    @cached_property
    def plot(self) -> "Plots":
        """The figures, such as `results.plot.throughput_delay(ax)`."""
        from cellbench.report.plots import Plots  # Matplotlib takes a second to load

        return Plots(self)

    @cached_property
    def answers(self) -> list[Answer]:
        """For each group and setting, which algorithm to use. Print one to read it."""
        return answers(self)

    @cached_property
    def recommendations(self) -> pd.DataFrame:
        """A row for each group and setting: the objective, its choice, and if that is clear."""
        return recommendations_table(self.answers)

    @cached_property
    def robustness(self) -> pd.DataFrame:
        """A row for each group, setting, variation and algorithm; empty without `robustness`."""
        return robustness_table(robustness_of(self.answers))

    @cached_property
    def assumptions(self) -> list[str]:
        """What these runs took for granted, such as an ideal ACK path, in sentences."""
        return assumptions(self)

    @cached_property
    def settings(self) -> pd.DataFrame:
        """A row for each swept value against its baseline, for each algorithm and metric."""
        recommendations = {answer.comparison: answer.recommendation for answer in self.answers}
        return compare_settings(self, recommendations)

    @cached_property
    def setting_answers(self) -> list[SettingAnswer]:
        """For each group with a sweep, how the values compare. Print one to read it."""
        return setting_sentences(self, self.settings)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The algorithms in order: a row for each group, setting, measure and algorithm."""
        return ranking_table(self.answers)

    @cached_property
    def completion_by_size(self) -> pd.DataFrame:
        """Percentiles of the open-loop transfers in each class of size, pooled over the runs."""
        return completion_by_size(self)

    def _repr_html_(self) -> str:
        from cellbench.report.page import render_cell

        return render_cell(self, self.answers)
