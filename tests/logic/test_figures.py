"""The tally of what each strategy has cost and gained."""

from reducer.judging.figures import Figures, StrategyFigures


def test_figures_add_up_by_strategy_and_the_costliest_comes_first():
    tally = StrategyFigures()
    tally.add("quick", Figures(runs=1, seconds=1.5, tokens_gained=7))
    tally.add("slow", Figures(runs=1, seconds=1.0, invalid=1))
    tally.add("slow", Figures(runs=2, seconds=1.0, tokens_gained=3))
    rows = [line.split() for line in tally.table().splitlines()[1:]]
    assert rows == [["slow", "3", "2.0", "1", "3"], ["quick", "1", "1.5", "0", "7"]]
