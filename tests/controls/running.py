"""Runs cases under their controls."""

from tests.support.runs import ROOT, bin_dir, pytest_run, with_fault, wrapper


def _as_injected(*components):
    """A wrapper with the fault of the first of these that has one. With none, it spares starting Python."""
    fault = ""
    for component in reversed(components):
        fault = f"${{FAULT_{component}:-{fault}}}"
    return f'[ -n "{fault}" ] || exec "$real" "$@"\n{with_fault(fault)}'


def _release(folder, programs, *schedulers):
    folder.mkdir()
    return bin_dir(
        folder,
        programs,
        etcd=_as_injected("etcd"),
        kube_apiserver=_as_injected("api_server"),
        kube_controller_manager=_as_injected("controller_manager"),
        kube_scheduler=_as_injected(*schedulers),
    )


def assert_each_fails(folder, programs, controls, *options, autoscaler=None):
    options = [
        *options,
        f"--bin-dir={_release(folder / 'current', programs, 'scheduler')}",
        f"--upgrade-from={_release(folder / 'previous', programs, 'previous_scheduler', 'scheduler')}",
        "--timeout-scale=0.6",
        f"-n{min(6, len(controls))}",
        "--dist=worksteal",
        *(f"--only={id}" for id in controls),
    ]
    if autoscaler:
        options.append(
            f"--autoscaler={wrapper(folder / 'autoscaler', autoscaler, _as_injected('autoscaler'))}"
        )

    run = pytest_run(folder, ROOT / "scenarios", "-ptests.controls.injector", *options)

    assert run.status == 1, run.output
    assert run.cases.keys() == controls.keys(), run.output
    surprises = [
        f"{id} was to fail with {controls[id].says!r}, but is {case['outcome']}: {case['reason']}"
        for id, case in run.cases.items()
        if case["outcome"] != "failed" or controls[id].says not in case["reason"]
    ]
    assert not surprises, "\n\n".join(surprises)
