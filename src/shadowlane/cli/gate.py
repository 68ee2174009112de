"""`gate`."""

from pathlib import Path
from typing import Annotated

import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Judge, Store
from shadowlane.cli.report import Format, Output, Since, Until, show
from shadowlane.config import DEFAULT_PATH, Acceptance, load_config
from shadowlane.errors import ShadowlaneError

_STATUS = {"pass": 0, "fail": 1, "undecided": 3}


def gate(
    experiment: Experiment = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="A requirement, such as 'faithfulness.delta >= -0.02'. Repeatable."),
    ] = None,
    accept: Annotated[
        list[Acceptance] | None,
        typer.Option(
            metavar="lexical|local|unverified|sandbox_differs|slices",
            help="Decide on that proxy's scores, or pass despite runs that may have had effects, runs that lacked "
            "something in their sandbox, or slices that break a requirement. Repeatable.",
        ),
    ] = None,
    candidate: Annotated[
        str | None,
        typer.Option(
            metavar="NAME[@VERSION]",
            help="The candidate to decide on. Default: the newest version of each but a control.",
        ),
    ] = None,
    primary: Annotated[
        str | None, typer.Option(metavar="NAME[@VERSION]", help="The primary to compare with. Default: every version.")
    ] = None,
    decision: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the decision as JSON. Each requirement then needs a '# reason'."),
    ] = None,
    since: Since = None,
    until: Until = None,
    judge: Judge = None,
    output: Output = Format.TEXT,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Decide on promotion. Exits with 0 to pass, 1 to fail, and 3 if the evidence is not enough."""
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
            "The gate has no default thresholds. Give --require 'faithfulness.delta >= -0.02', "
            "or list requirements under [gate] in the config file."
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
