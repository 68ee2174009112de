"""`gate`."""

from pathlib import Path
from typing import Annotated

import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Judge, Store
from shadowlane.cli.report import Format, Since, Until, show
from shadowlane.config import DEFAULT_PATH, Acceptance, load_config
from shadowlane.errors import ShadowlaneError

_STATUS = {"pass": 0, "fail": 1, "undecided": 3}


def gate(
    experiment: Experiment = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="A requirement, such as 'faithfulness.delta >= -0.02'. Repeatable."),
    ] = None,
    candidate: Annotated[
        str | None,
        typer.Option(
            metavar="NAME[@VERSION]",
            help="The candidate to decide on. Default: the newest version of each candidate, without controls.",
        ),
    ] = None,
    output: Annotated[Format, typer.Option("--format", help="Use markdown for a pull request.")] = "text",
    since: Since = None,
    until: Until = None,
    accept: Annotated[
        list[Acceptance] | None,
        typer.Option(
            metavar="WHAT",
            help="Accept something that would hold back a pass. `lexical` or `local`: the scores of that rough judge. "
            "`unverified`: runs that may have had effects. `sandbox_differs`: runs that lacked something in their "
            "sandbox. `slices`: slices that break a requirement. Repeatable.",
        ),
    ] = None,
    decision: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also save the decision as JSON. Each requirement must end in '# a reason'."),
    ] = None,
    primary: Annotated[
        str | None, typer.Option(metavar="NAME[@VERSION]", help="The primary to compare with. Default: every version.")
    ] = None,
    judge: Judge = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Decide whether a candidate meets your requirements.

    Give them with --require, or under [gate] in the config file. The exit status is 0 for a pass, 1 for a fail, and 3
    if the evidence is not yet enough.

    Example: shadowlane gate --require 'failure_rate <= 1%'
    """
    from shadowlane.analysis.experiment import read_experiment
    from shadowlane.analysis.window import window_of
    from shadowlane.gate import decision_file as deciding
    from shadowlane.gate import gate as gating
    from shadowlane.gate.layout import gate_blocks
    from shadowlane.gate.requirements import field_paths, parse_all
    from shadowlane.store.annotations import Clearance, scan
    from shadowlane.store.sql import SqlStore

    settings, window = load_config(config), window_of(since, until)
    requirements = parse_all([*settings.gate.require, *(require or ())])
    if not requirements:
        raise ShadowlaneError(
            "The gate has no default thresholds. Say what the candidate must meet, as in "
            "--require 'failure_rate <= 1%', or list requirements under [gate] in the config file."
        )
    reasons = deciding.reasoned(requirements) if decision else []
    accepted = {*settings.gate.accept, *(accept or ())}
    with SqlStore(store) as sql:
        name = sql.experiment(experiment) if sql.experiments() else experiment
        found = read_experiment(sql, name or "", settings, judge=judge, fields=field_paths(requirements), window=window)
        found = gating.chosen(found, primary=primary, candidate=candidate)
        result = gating.gate(name, found, settings, requirements, accepted)
        if decision:
            decided = deciding.decision(result, found, reasons, accepted, dict(scan(sql, name or "", Clearance)))
            deciding.write(decided, decision, store=store, config=config or DEFAULT_PATH)
    show(result, gate_blocks(result), output)
    raise typer.Exit(_STATUS[result.result])
