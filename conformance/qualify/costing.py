"""Compares what both sides spend on the same workloads, as a step of a qualification."""

import json
from dataclasses import asdict

from conformance.base.errors import SetupError
from conformance.base.text import one_line
from conformance.cost.comparison import CostComparison
from conformance.cost.users_pods import nodes_like
from conformance.output.folder import COST, plain_write_errors, write_files
from conformance.qualify.inputs import Inputs
from conformance.results.cost import CostResult
from conformance.runner.commands import Commands
from conformance.runner.side import Side
from conformance.verdict.evidence import COST_FOLDER, NotRun, Why


def measure_cost(commands: Commands, inputs: Inputs, old: Side, new: Side) -> CostResult | NotRun:
    if inputs.config.cluster.scheduler_command:
        return NotRun(Why.OWN_SCHEDULER)
    if commands.left_s <= 0:
        return NotRun(Why.NO_TIME)
    commands.announce("Measuring what the same workloads cost on both sides")
    comparison = CostComparison(
        inputs.cost_workloads,
        lambda: commands.left_s > 0,
        lambda text: commands.announce(f"  {one_line(text)}"),
    )
    try:
        result = comparison.run(old, new, nodes_like(inputs.read.commonest), bool(inputs.options.gate))
    except SetupError as error:
        return NotRun(Why.ERROR, str(error))
    commands.begin_log(COST_FOLDER, "It has the samples and the profiles of the cost step.")
    with plain_write_errors(commands.out):
        index = json.dumps({"schema": 1, **asdict(result)}) + "\n"
        write_files(commands.out / COST_FOLDER, {COST.index: index, **comparison.files})
    return result
