"""The `qualify`, `bisect` and `export` commands."""

import sys
from dataclasses import replace
from typing import Any

import click

from conformance.base.options import Option, options_of, path_of
from conformance.cli.common import OutCommand, options_named, plain_errors, with_options
from conformance.output.folder import QUALIFICATION, named_folder, taken
from conformance.plugin.settings_file import with_settings
from conformance.providers.options import OWN
from conformance.qualify.options import BisectOptions, QualifyOptions, checked_options, unused_settings

_OF_BOTH = options_named(
    *("only", "source", "feature_gates", "stock", "cluster_config", "scheduler_config", "component_flag"),
    *("scheduler_name", "scheduler_command", "storage", "csi_bin_dir", "csi_driver", "timeout_scale"),
    *("case_timeout", "known_defects", "invariants", "settings", "out"),
)
_OF_A_GATE = {
    "kube_version": "With --gate: the release, such as 1.34.",
    "bin_dir": "With --gate: a folder of your own programs.",
    "upgrade_from": "With --gate: the release that upgrades start from. The default is the minor before.",
}
_PROVIDER = (
    "Where the scenarios and upgrade steps run. The default is local, where the other steps always run. On "
    "kind, the upgrade includes one by kubeadm."
)
_OUT = Option("--out", "The folder to write, which must be new or empty.", "DIR")


@click.command("qualify", cls=OutCommand)
@with_options(list(options_of(QualifyOptions)))
@with_options([replace(each, help=_OF_A_GATE[each.key]) for each in options_named(*_OF_A_GATE)])
@with_options([replace(each, help=_PROVIDER, choices=OWN) for each in options_named("provider")])
@with_options([*_OF_BOTH, *options_named("repeat", "node_image", "kind_profile", "registry")])
@click.option(
    "-n", "workers", type=click.IntRange(1), metavar="N", help="The number of workers, as for `run`."
)
def qualify_upgrade_or_gate(**values: Any) -> None:
    """Decide whether to upgrade or to turn on a feature gate, and write the verdict to qualification.html.

    Give --from and --to for an upgrade, or --gate for a gate. Both sides run with your configuration. The
    folder in --out also gets qualification.md, qualification.json, the evidence, and each run with its log.

    \b
    Steps:
      preflight  tries your settings, manifests and kubelet versions, and reads the known defects
      scenarios  runs the core profile on the new side, and the cases in doubt on the old side
      upgrade    upgrades, rolls back and skews the control plane under traffic, or flips the gate
      rehearsal  with --snapshot, runs `rehearse` and compares where each workload may go
      cost       compares CPU, allocations, leaks and API requests under the same workloads
      search     looks for differences, as `explore --against` does
      disturb    injects faults into a sample of cases, as `run --disturb` does

    With --only, the verdict covers those cases alone, and the cost step runs only if --step, --cost-only or
    --cost-workloads asks for it. With --scheduler-command, the cost, search and disturb steps are left out,
    and --snapshot makes the verdict unknown.

    A settings file is refused if it sets fail-on, strict, flip-gate, disturb, disturb-seconds, race, a
    profile other than core, or the provider `existing`.

    \b
    Exit codes:
      0  go: nothing blocks, apart from what you have accepted
      1  no-go: something blocks
      2  bad usage
      3  unknown: nothing is known to block, but too little was checked
    """
    with plain_errors():
        out = named_folder(values["out"])
        if values["rejudge"] is not None:
            from conformance.qualify.rejudging import rejudge

            sys.exit(rejudge(checked_options(values), out, click.echo))
        if values["baseline"]:
            # It may be results/latest, which `taken` hides.
            values["baseline"] = str(path_of(values["baseline"]).resolve())
        # The `fail-on` of a settings file is that of `run`, which takes other values.
        shared = {key: value for key, value in values.items() if key != "fail_on"}
        with taken(out, QUALIFICATION), with_settings(shared) as (settled, file):
            from conformance.qualify.command import qualify

            options, unused = checked_options(values), unused_settings(file, "qualify")
            if file:
                click.echo(f"Settings: {file.path}")
            sys.exit(qualify(options, settled, unused, click.echo))


@click.command("bisect")
@with_options([*options_of(BisectOptions), *_OF_BOTH])
def bisect_builds(**values: Any) -> None:
    """Find the first release or build on which a case fails, and the gate that makes the difference.

    --only, --good and --bad are required, and --only must select cases of one scenario. A known defect counts
    as a failure. The gates that are tried are those whose default differs between the last good build and the
    first bad one.

    It refuses the same keys of a settings file as `qualify`, and any provider but `local`.

    \b
    Exit codes:
      0  the first failing build was found
      2  bad usage, or the case does not pass on --good and fail on --bad
      3  the case could not be judged on a build that may be the first to fail
    """
    with plain_errors(), with_settings(values) as (settled, file):
        from conformance.qualify.bisecting import bisect

        unused_settings(file, "bisect")
        if file:
            click.echo(str(file))
        sys.exit(bisect(settled, click.echo))


@click.command("export")
@click.argument("bundle")
@click.option(_OUT.flag, required=True, metavar=_OUT.metavar, help=_OUT.help)
def export_bundle(bundle: str, **values: Any) -> None:
    """Turn the folder of a failed case or an `explore` finding into manifests, a script and an issue text.

    It writes issue.md, reproduce.sh, the folder manifests and, if the case needs one, scheduler-config.yaml.
    They have none of your own settings, and only the fields that scheduling and storage read.

    The script needs bash 4.4, kubectl, and a KUBECONFIG for a throwaway control plane whose own nodes are
    cordoned. It exits 1 if the bug shows, 0 if it does not, and 2 if it cannot tell. A race may not show
    again.

    The command refuses what kubectl alone cannot reproduce: a failure that is not about where a pod goes, a
    broken invariant, an injected fault, a restart, an extender, or pods with random names. It also refuses
    cases with real nodes or a real driver, and those of the scale profile.

    \b
    Exit codes:
      0  the folder was written
      2  bad usage, the case cannot be exported, or --out cannot be written
      3  the disk is full
    """
    with plain_errors():
        from conformance.export.command import ISSUE, export

        out = path_of(_OUT.given(values)[0])
        export(path_of(bundle), out)
        click.echo(f"Written. Begin with {out / ISSUE}")
