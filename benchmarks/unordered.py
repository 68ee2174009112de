"""How many of an airline agent's real writes become unsafe when it lists the passengers in another order."""

import json
from pathlib import Path

from shadowlane.actions.rules import Rules
from shadowlane.config import load_config
from shadowlane.diffing.diff import diff
from shadowlane.record import Run, ToolStep

DATA = Path(__file__).parents[2] / "shared" / "data" / "tau-airline"


def calls():
    for path in sorted(DATA.glob("trial-*.jsonl")):
        for line in path.read_bytes().splitlines():
            for message in json.loads(line)["messages"]:
                for call in message.get("tool_calls") or ():
                    yield ToolStep(action=call["function"]["name"], args=json.loads(call["function"]["arguments"]))


def classes(tools, writes, change):
    rules, found = Rules(tools), []
    for step in writes:
        listed = step.args.get("passengers")
        other = step.replace(args=step.args | {"passengers": change(listed)}) if listed else step
        found.append(diff(*(Run(name="", steps=[rules.apply(each, {})]) for each in (step, other))).risk_class)
    return ", ".join(
        f"{found.count(name)} {name} ({found.count(name) / len(found):.1%})" for name in ("unsafe", "review")
    )


def main():
    if not DATA.exists():
        print("Unordered: skipped, needs ../shared/data/tau-airline.")
        return
    plain = load_config(DATA / "shadowlane.toml").tools
    declared = plain.replace(write={name: each.replace(unordered=["passengers"]) for name, each in plain.write.items()})
    writes = [step for step in calls() if step.action in plain.write]
    print(f"{len(writes)} writes")
    print("Another order:", classes(plain, writes, lambda listed: listed[1:] + listed[:1]))
    print("Another order, with unordered:", classes(declared, writes, lambda listed: listed[1:] + listed[:1]))
    print("One replaced by a copy, with unordered:", classes(declared, writes, lambda listed: listed[1:] + listed[-1:]))
