"""Reading the files and flags that operators already have."""

import json

import pytest
import yaml

from conformance.api import kinds
from conformance.base.errors import CannotRun, UsageError
from conformance.base.options import to_arguments
from conformance.base.versions import Version
from conformance.configuration.flags import parse_component_flags
from conformance.configuration.profiles import with_scenarios
from conformance.configuration.restrictions import is_use, restrictions_of_flags
from conformance.plugin.config import RunConfig

SECRET = "s3cr3t"
ARGUMENTS = {
    "apiServer": {
        "feature-gates": "A=true",
        "runtime-config": "resource.k8s.io/v1beta1=true",
        "enable-admission-plugins": "NodeRestriction,ImagePolicyWebhook",
        "oidc-issuer-url": f"https://{SECRET}.example",
        "some-new-flag": f"https://user:{SECRET}@example.com",
        "authorization-webhook-config-file": f"/{SECRET}",
    },
    "controllerManager": {"pvclaimbinder-sync-period": "1m30s", "cloud-provider": SECRET},
    "scheduler": {"kube-api-qps": "7", "leader-elect": "true"},
}
TAKEN = [
    "kube-apiserver --allow-privileged=true",
    "kube-apiserver --enable-admission-plugins=NodeRestriction",
    "kube-apiserver --feature-gates=A=true",
    "kube-apiserver --runtime-config=resource.k8s.io/v1beta1=true",
    "kube-controller-manager --controllers=*,bootstrapsigner,tokencleaner",
    "kube-controller-manager --pvclaimbinder-sync-period=1m30s",
    'kube-scheduler clientConnection: {"qps": 7.0}',
]
V1BETA3 = {
    "apiVersion": "kubeadm.k8s.io/v1beta3",
    "kind": "ClusterConfiguration",
    "controlPlaneEndpoint": f"{SECRET}:6443",
    **{section: {"extraArgs": flags} for section, flags in ARGUMENTS.items()},
}
V1BETA4 = V1BETA3 | {
    "apiVersion": "kubeadm.k8s.io/v1beta4",
    **{
        section: {"extraArgs": [{"name": name, "value": value} for name, value in flags.items()]}
        for section, flags in ARGUMENTS.items()
    },
}
INIT = {"kind": "InitConfiguration", "bootstrapTokens": [{"token": SECRET}]}
IN_CONFIG_MAP = {"kind": "ConfigMap", "data": {"ClusterConfiguration": yaml.safe_dump(V1BETA4)}}
PATCH = {key: value for key, value in V1BETA3.items() if key != "apiVersion"}
KIND = {
    "apiVersion": "kind.x-k8s.io/v1alpha4",
    "kind": "Cluster",
    "nodes": [{"role": "control-plane", "kubeadmConfigPatches": [yaml.safe_dump(PATCH)]}, {"role": "worker"}],
}
SCHEDULER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


def options(**values):
    return RunConfig.from_options(values).cluster


def written(folder, *documents, name="config.yaml"):
    (folder / name).write_text(yaml.safe_dump_all(documents))
    return str(folder / name)


def pod(*command, args=()):
    return {"kind": "Pod", "spec": {"containers": [{"command": list(command), "args": list(args)}]}}


@pytest.mark.parametrize(
    "documents",
    [
        [V1BETA3],
        [V1BETA4],
        [INIT, V1BETA4],
        [IN_CONFIG_MAP],
        [{"kind": "List", "items": [IN_CONFIG_MAP]}],
        [KIND],
    ],
    ids=["v1beta3", "v1beta4", "among-others", "config-map", "list", "kind"],
)
def test_every_form_says_the_same(tmp_path, documents):
    given = options(cluster_config=written(tmp_path, *documents))
    configuration = given.configuration

    assert (configuration.is_stock, configuration.taken) == (True, TAKEN)
    assert {"kube-apiserver --some-new-flag", "kube-scheduler --leader-elect"} <= {
        *configuration.settings.replaced
    }
    assert ["webhook" in each.lower() for each in configuration.settings.left_out] == [True, True]
    assert SECRET not in repr(configuration)
    assert given.timeouts.wait_s == 20 + 10 + 90


def test_kinds_gates_reach_every_component_unless_an_option_names_them(tmp_path):
    file = written(tmp_path, KIND | {"nodes": [], "featureGates": {"A": True, "B": False}})

    gates = options(cluster_config=file, feature_gates=["B=true"]).all_gates

    components = ("kube-apiserver", "kube-scheduler", "kube-controller-manager")
    assert gates == {"B": True, **{f"{each}:A": True for each in components}}
    assert len(options(cluster_config=file, feature_gates=["kube-scheduler:A=false"]).all_gates) == 6


def patch_setting(gate, **head):
    extra = [{"name": "feature-gates", "value": f"{gate}=true"}]
    return yaml.safe_dump({"kind": "ClusterConfiguration", **head, "scheduler": {"extraArgs": extra}})


@pytest.mark.parametrize(
    ("release", "gate"),
    [("1.29.4", "Three"), ("1.35.4", "Three"), ("1.36.0", "Four"), ("1.38.0-rc.0", "Four")],
)
def test_a_kind_patch_applies_only_where_kind_writes_its_api_version(tmp_path, release, gate):
    versions = {"Three": "v1beta3", "Four": "v1beta4", "Two": "v1beta2"}
    patches = [patch_setting(name, apiVersion=f"kubeadm.k8s.io/{each}") for name, each in versions.items()]
    outdated = {"group": "kubeadm.k8s.io", "version": "v1beta2", "kind": "ClusterConfiguration"}
    kind = KIND | {"nodes": [], "kubeadmConfigPatches": patches, "kubeadmConfigPatchesJSON6902": [outdated]}

    given = options(cluster_config=written(tmp_path, kind)).for_release(Version.parse(release))

    assert given.all_gates == {f"kube-scheduler:{gate}": True}
    assert sum("kind does not apply" in each for each in given.configuration.settings.replaced) == 2


def test_a_kind_patch_with_no_api_version_applies_to_every_release(tmp_path):
    given = options(cluster_config=written(tmp_path, KIND))

    assert given.for_release(Version(1, 36)).configuration.taken == TAKEN


def test_what_only_their_machine_knows_is_named_as_not_checked(tmp_path):
    script = "exec kube-apiserver --watch-cache $MORE --disable-admission-plugins=$(OFF)"
    others = pod("kube-scheduler"), pod("kube-controller-manager")
    file = written(tmp_path, pod("sh", "-c", script), *others, INIT | {"patches": {"directory": "/theirs"}})

    configuration = options(cluster_config=file).configuration

    assert configuration.taken == ["kube-apiserver --watch-cache=true"]
    for line, word in zip(configuration.settings.left_out, ("environment", "$MORE", "patches"), strict=True):
        assert word in line


def test_kind_leaves_out_the_plugin_that_would_keep_its_pods_from_starting():
    flag = ["kube-apiserver:--enable-admission-plugins=AlwaysPullImages"]

    local, kind = (options(provider=each, component_flag=flag).configuration for each in ("local", "kind"))

    assert ("AlwaysPullImages" in str(local.taken), "AlwaysPullImages" in str(kind.taken)) == (True, False)
    assert "AlwaysPullImages" in kind.settings.left_out[0]


@pytest.mark.parametrize(
    "profile",
    [{"plugins": ["a"]}, {"plugins": {"filter": {"disabled": ["A"]}}}, {"pluginConfig": [{"name": ["a"]}]}],
)
def test_profile_of_the_wrong_shape(tmp_path, profile):
    with pytest.raises(UsageError, match=r"config\.yaml: "):
        options(scheduler_config=written(tmp_path, SCHEDULER | {"profiles": [profile]}))


@pytest.mark.parametrize(
    "manifest",
    [
        pod("kube-apiserver", "--watch-cache=false", "--etcd-servers=x", "--allow-privileged"),
        pod(
            "/go-runner",
            args=["--log-file=x", "/bin/kube-apiserver", "--watch-cache", "false", "--allow_privileged"],
        ),
        pod(
            "/bin/sh",
            "-c",
            "exec /bin/kube-apiserver --allow-privileged=true \\\n --watch-cache=false 2>&1 | tee -a log",
        ),
    ],
    ids=["kubeadm", "runner", "shell"],
)
def test_static_pods(tmp_path, manifest):
    written(tmp_path, manifest)
    written(tmp_path, pod("kube-scheduler", "--config=/etc/theirs.yaml"), name="kube-scheduler.yaml")

    configuration = options(cluster_config=str(tmp_path)).configuration

    assert configuration.flags("kube-apiserver") == {"watch-cache": "false", "allow-privileged": "true"}
    lacking, unread = configuration.settings.left_out
    assert ("kube-controller-manager" in lacking, "--scheduler-config" in unread) == (True, True)


@pytest.mark.parametrize(
    ("documents", "says"),
    [
        ([], "has no ClusterConfiguration"),
        ([SCHEDULER], "Name it in --scheduler-config"),
        ([V1BETA3 | {"apiserver": {"extraArgs": {"a": "b"}}}], "Did you mean apiServer"),
        ([V1BETA3 | {"scheduler": {"extraargs": {"a": "b"}}}], "Did you mean extraArgs"),
        ([V1BETA4 | {"scheduler": {"extraArgs": [{"v": "2"}]}}], "Write each of extraArgs"),
        ([V1BETA4 | {"scheduler": "fast"}], "scheduler must be a map"),
        ([V1BETA3 | {"apiVersion": "kubeadm.k8s.io/v1beta2"}], "kubeadm config migrate"),
        ([V1BETA4, V1BETA4 | {"scheduler": {}}], "two different settings"),
        ([V1BETA4, pod("kube-apiserver")], "Name one or the other"),
        ([KIND | {"kubeadmConfigPatchesJSON6902": [{"kind": "ClusterConfiguration"}]}], "does not apply"),
    ],
)
def test_what_cannot_be_read(tmp_path, documents, says):
    with pytest.raises(UsageError, match=says):
        options(cluster_config=written(tmp_path, *documents))


def test_no_address_of_a_scheduler_configuration_is_kept(tmp_path):
    plugin = {"name": "Theirs", "args": {"watchers": [{"at": f"{SECRET}:2020"}], "password": "hidden"}}
    fields = {
        "extenders": [{"urlPrefix": f"https://{SECRET}"}],
        "clientConnection": {"kubeconfig": f"/{SECRET}", "qps": 9},
        "profiles": [{"schedulerName": "a", "pluginConfig": [plugin]}, {"schedulerName": "b"}],
    }

    configuration = options(scheduler_config=written(tmp_path, SCHEDULER | fields)).configuration

    assert SECRET not in repr(configuration)
    assert "hidden" not in json.dumps(configuration.taken)
    assert (configuration.scheduler_name, len(configuration.settings.left_out)) == ("a", 3)
    with pytest.raises(UsageError, match="c is not a profile"):
        options(scheduler_config=str(tmp_path / "config.yaml"), scheduler_name="c")


def test_a_rerun_command_has_the_flags_but_no_secret():
    flags = ["kube-apiserver:--watch-cache=false", f"kube-apiserver:--oidc-client-id={SECRET}"]
    given = options(component_flag=flags)

    words = to_arguments(given)

    assert SECRET not in " ".join(words)
    assert options(component_flag=words[1::2]).configuration == given.configuration


@pytest.mark.parametrize(
    ("flag", "says"),
    [
        ("--v=2", "COMPONENT:--flag=value"),
        ("scheduler:--a=b", "Did you mean kube-scheduler"),
        ("kube-scheduler:--config=mine.yaml", "--scheduler-config"),
        ("kube-apiserver:--a=b --c=d", "one at a time"),
    ],
)
def test_bad_component_flag(flag, says):
    with pytest.raises(UsageError, match=says):
        options(component_flag=[flag])


@pytest.mark.parametrize(
    ("flags", "parts"),
    [
        (["--controllers=*,-statefulset"], ["statefulset-controller"]),
        (["--controllers=*", "--controllers=-job-controller"], ["job-controller"]),
        (["--controllers=job,*,-job"], []),
        (["--disable-force-detach-on-timeout"], ["forced detaches"]),
        (["--disable-force-detach-on-timeout=false"], []),
    ],
)
def test_what_flags_take_away(flags, parts):
    configuration = options(
        component_flag=[f"kube-controller-manager:{each}" for each in flags]
    ).configuration

    assert [each.part for each in restrictions_of_flags(configuration)] == parts


@pytest.mark.parametrize(
    ("use", "is_seen"),
    [
        ("Node", True),
        ("Pod", False),
        ("Node spec taints", True),
        ("Node spec unschedulable", False),
        ("Node spec taints key a", True),
        ("Node spec taints key !a", False),
        ("Node spec taints key !b", True),
        ("Node spec taints value !b", False),
    ],
)
def test_uses(use, is_seen):
    assert is_use(use, kinds.NODE, {"spec": {"taints": [{"key": "a"}]}}) == is_seen


def test_a_scenarios_profile_is_laid_over_the_users():
    off = {"multiPoint": {"disabled": [{"name": "A"}]}}
    users = [
        {"schedulerName": "mine", "plugins": off, "pluginConfig": [{"name": "B", "args": {"x": 1, "y": 1}}]}
    ]
    own = {
        "plugins": {"multiPoint": {"disabled": [{"name": "C"}]}},
        "pluginConfig": [{"name": "B", "args": {"y": 2}}],
    }

    tested, added = with_scenarios(users, [own, {"schedulerName": "other"}], "mine")

    assert (tested["schedulerName"], added) == ("mine", {"schedulerName": "other"})
    assert tested["plugins"]["multiPoint"]["disabled"] == [{"name": "A"}, {"name": "C"}]
    assert tested["pluginConfig"] == [{"name": "B", "args": {"x": 1, "y": 2}}]
    with pytest.raises(CannotRun, match="your profile has that name"):
        with_scenarios(users, [{"schedulerName": "mine"}], "mine")


def test_a_worker_names_a_flag_that_is_left_out_as_the_controller_does():
    (given,) = parse_component_flags(["kube-apiserver:--runtime-config=$(APIS)"])

    assert parse_component_flags([str(given)]) == (given,)
    assert given.left_out


def test_a_worker_can_read_a_flag_that_sets_nothing():
    (given,) = parse_component_flags(["kube-scheduler:--feature-gates="])

    assert parse_component_flags([str(given)]) == (given,)
