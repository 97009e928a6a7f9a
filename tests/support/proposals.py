"""Apply strategies to text, with no TVM and no subprocess."""

import textwrap

from reducer.judging.requirements import Candidate, NoNewMisuse
from reducer.judging.verdict import Answer, Verdict
from reducer.search.delta import Search
from strategies.core.facts import Facts
from strategies.core.script import Script, source
from strategies.core.strategy import candidate
from strategies.registry import STRATEGIES
from strategies.shared.values import Value

BY_NAME = {strategy.title: strategy for strategy in STRATEGIES}


def normal(text):
    return source(Script(textwrap.dedent(text)).tree)


def tensors(function, shape=(4, 8), dtype="float32", names="x w a b c d", **facts):
    return Facts(values={function: dict.fromkeys(names.split(), Value(shape, dtype))}, **facts)


def offered(name, text, facts=None):
    """The result of each single edit."""
    strategy, script = BY_NAME[name.replace(",", "").lower()], Script(normal(text), facts)
    edits = strategy.propose(script)
    results = (candidate(script, edits.combine([index]), strategy.tidy) for index in range(len(edits.labels)))
    return [result.text for result in results if result and NoNewMisuse().allows(Candidate(result, script))]


def assert_offers(name, text, expected, facts=None):
    found = offered(name, text, facts)
    assert normal(expected) in found, "\n-----\n".join(found) or "nothing is offered"


def minimum(text, is_interesting, facts=None, jobs=2):
    facts = facts or Facts()
    assert is_interesting(normal(text))

    def test(candidate, *_):
        is_same = NoNewMisuse().allows(candidate) and is_interesting(candidate.script.text)
        return Verdict(Answer.SAME if is_same else Answer.OTHER, facts=facts)

    return Search(STRATEGIES, test, jobs).run(Script(normal(text), facts), lambda *_: None).text
