"""What is told, and when. These are functions of data, with the time given."""

import random

import msgspec

from shadowlane.analysis.pairs import Variant
from shadowlane.analysis.results import Finding
from shadowlane.watch.events import HOUR, Memory, Observation, new_events
from shadowlane.watch.observation import CandidateState, Traffic

NEXT = CandidateState(Variant("next", "1"), 100, "undecided", [], [], 0, 20, 0, None)


class Receiver:
    def __init__(self):
        self.memory = Memory()

    def __call__(self, time=0, candidate=NEXT, **seen):
        events = new_events(self.memory, Observation("support", time, [candidate], **seen))
        self.memory = msgspec.json.decode(msgspec.json.encode(self.memory), type=Memory)
        return [each["result"] or each["event"] for each in events]


def finding(measure="recall", also=(), **where):
    figures = dict.fromkeys(["primary", "candidate", "delta", "delta_elsewhere"], 0.5)
    return Finding(
        measure=measure,
        where=where,
        pairs=9,
        n=9,
        unit="points",
        anytime_interval=(0, 1),
        also=list(also),
        examples=[],
        **figures,
    )


def test_a_result_that_changes_back_is_new_and_so_is_a_new_versions():
    told, results = Receiver(), ["undecided", "pass", "pass", "undecided", "pass"]
    assert [told(0, NEXT._replace(result=each)) for each in results] == [[], ["pass"], [], ["undecided"], ["pass"]]
    assert told(0, NEXT._replace(result="pass", variant=Variant("next", "2"))) == ["pass"]


def test_a_result_is_not_taken_back_for_scores_that_are_on_their_way():
    told = Receiver()
    assert told(0, NEXT._replace(result="pass"), scoring=True) == ["pass"]
    assert [told(0, NEXT, scoring=each) for each in (True, False)] == [[], ["undecided"]]


def test_a_gate_that_flaps_is_told_four_times_an_hour_and_its_last_result_in_the_end():
    for seed in range(20):
        told, choose, sent = Receiver(), random.Random(seed).choice, []
        results = [choose(["pass", "fail", "undecided"]) for _ in range(180)]
        for minute, result in enumerate(results + results[-1:] * 61):
            sent += [(60 * minute, each) for each in told(60 * minute, NEXT._replace(result=result))]
        assert all(later[0] - first[0] >= HOUR for first, later in zip(sent, sent[4:], strict=False))
        assert sent[-1][1] == results[-1]


def test_a_finding_is_new_only_if_there_are_more_than_before():
    told = Receiver()
    rounds = [
        ([finding(also=["cost_usd"], language="de")], ["finding"]),
        ([finding(language="de", turns="2")], []),
        ([], []),
        ([finding("cost_usd", ["recall"], turns="2")], []),
        ([finding(language="de"), finding(language="fr")], ["finding"]),
        ([finding("latency_ms")], ["finding"]),
    ]
    assert [told(at * HOUR, NEXT._replace(findings=it)) for at, (it, _) in enumerate(rounds)] == [
        it for _, it in rounds
    ]


def test_failures_near_the_threshold_are_one_episode_and_an_unsafe_run_is_told_once():
    told, failures = Receiver(), [10, 11, 9, 12, 5, 11]
    found = [told(at * HOUR, NEXT._replace(latest_failures=each)) for at, each in enumerate(failures)]
    assert found == [[], ["failing"], [], [], [], ["failing"]]
    assert Receiver()(0, NEXT._replace(latest_runs=4, latest_failures=4)) == []
    assert [told(at * HOUR, NEXT._replace(unsafe=each)) for at, each in enumerate([1, 0, 2])] == [["unsafe"], [], []]


def test_a_halt_is_told_once_for_each_episode_even_if_an_older_version_is_paused():
    told, halts = Receiver(), [{"next"}, {"next"}, set(), {"next"}, {"next", None}]
    assert [len(told(at * HOUR, halted=each)) for at, each in enumerate(halts)] == [1, 0, 0, 1, 1]
    assert Receiver()(halted={"next"}, paused_versions=[("next", "0")]) == ["paused"]


def test_traffic_has_stopped_only_when_the_silence_is_unusual():
    def stopped(rounds, gap=1):
        told = Receiver()
        usual = {"traffic": Traffic(0, gap), "quiet_seconds": 900}
        return [time for time, seen in rounds.items() if told(time, **usual | seen)]

    assert stopped({0: {}, 900: {}, 901: {}, 5000: {}, 6000: {"seen": 1}, 7000: {"seen": 1}}) == [901, 7000]
    assert stopped({0: {}, 2 * HOUR: {}, 4 * HOUR: {}}, gap=HOUR) == [4 * HOUR]
    assert stopped({0: {}, 5000: {"paused": True}, 5800: {}, 6000: {}}) == [6000]
    assert stopped({5000: {"running": True}, 6000: {"seen": 9}, 7000: {"seen": 20}}) == []  # At a sample rate of 0.
    assert stopped({0: {"traffic": None}, 10**6: {"traffic": None}}) == []


def test_workers_have_stopped_when_jobs_wait_and_none_ends():
    def stopped(rounds):
        told = Receiver()
        return [time for time, seen in rounds.items() if told(time, **{"quiet_seconds": 900, "jobs_waiting": 3} | seen)]

    ended = {"jobs_ended": 1}
    assert stopped({0: {}, 900: {}, 901: {"jobs_waiting": 9}, 5000: {}, 6000: ended, 7000: ended}) == [901, 7000]
    assert stopped({at * 1000: {"jobs_ended": at} for at in range(5)}) == []  # A backlog that is being worked on.
    assert stopped({0: {"jobs_waiting": 0}, 5000: {}, 5900: {}, 6000: {}}) == [6000]
    assert stopped({0: {}, 5000: {"paused": True}, 5800: {}, 6000: {}}) == []
