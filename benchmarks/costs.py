"""Measures what features cost the pods that do not use them."""

from collections.abc import Iterator

from benchmarks import commands
from benchmarks.figures import Figure
from conformance.base.components import SCHEDULER
from conformance.binaries.programs import Programs

_RATIOS = {
    "filter_latency_us": "Filter latency in µs, VolumeBinding on / off",
    "prefilter_latency_us": "PreFilter latency in µs, VolumeBinding on / off",
    "throughput_per_s": "Pods a second, nomination gate on / off",
    "attempt_latency_ms": "Attempt latency in ms, nomination gate on / off",
}


def costs(programs: Programs) -> Iterator[Figure]:
    _, report = commands.run("costs", "--only=scale.*-cost", f"--kube-version={programs[SCHEDULER].version}")
    found = {name: value for case in report.scenarios for name, value in case.figures.items()}
    for key, name in _RATIOS.items():
        if f"{key}.on" not in found:
            yield Figure(name, None, "Its scenario was skipped")
            continue
        basis = (
            f"{found[f'{key}.on']:.3g} against {found[f'{key}.off']:.3g}; "
            f"pairs from {found[f'{key}_ratio.min']:.2f} to {found[f'{key}_ratio.max']:.2f}"
        )
        yield Figure(name, found[f"{key}_ratio.median"], basis)
