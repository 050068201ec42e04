"""Seeded property tests. PROPERTY_SEED and PROPERTY_EXAMPLES search further."""

import os
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

from hypothesis import HealthCheck, example, given, seed, settings
from hypothesis import strategies as st

from conformance.api import objects
from conformance.base.components import KUBE_COMPONENTS
from conformance.base.errors import UsageError
from conformance.base.gates import format_gates, parse_gates
from conformance.base.versions import Version
from conformance.history.invariants import check
from conformance.plugin.config import RunConfig
from conformance.results.defects_file import read_defects
from tests.support.histories import attachment, claim, entry, node, pod, scheduled, volume


def seeded(*strategies):
    examples = int(os.environ.get("PROPERTY_EXAMPLES", "100"))
    configured = settings(
        max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    return lambda test: seed(os.environ.get("PROPERTY_SEED", "1"))(configured(given(*strategies)(test)))


SPACE = st.sampled_from(["", " ", "  ", "\t", "\r\n"])
# Few values, so that they meet; 3, 30 and 300 are what a float would confuse.
MINOR, PATCH = st.sampled_from([3, 4, 29, 30, 31, 300]), st.sampled_from([0, 1, 2, 10, 20])
RELEASE = st.tuples(st.just(1), MINOR, PATCH)
BOUND = RELEASE | st.tuples(st.just(1), MINOR)


def dotted(numbers):
    return ".".join(map(str, numbers))


def padded(numbers):
    return (*numbers, 0)[:3]


@seeded(BOUND, st.sampled_from(["", "v", "V"]), SPACE, SPACE)
def test_a_version_is_the_same_however_it_is_written(numbers, prefix, before, after):
    version = Version.parse(before + prefix + dotted(numbers) + after)

    assert (version.numbers, str(version)) == (numbers, dotted(numbers))


@seeded(RELEASE, BOUND, BOUND, st.sampled_from(["", "-rc.1", "+vendor.2"]))
def test_since_and_until_are_inclusive(release, since, until, suffix):
    version = Version.parse(dotted(release) + suffix)

    assert version.at_least(Version(*since)) == (release >= padded(since))
    assert version.at_most(Version(*until)) == (release <= (*until, 9999)[:3])


@seeded(RELEASE, BOUND, BOUND, st.sampled_from(["{}", "v{}", "'{}'", '"v{}"']))
def test_a_span_in_a_file_holds_the_releases_between_its_bounds(tmp_path, release, first, fixed, form):
    span = f"{{from: {form.format(dotted(first))}, fixed: {form.format(dotted(fixed))}}}"
    (file := tmp_path / "defects.yaml").write_text(
        f"schema: 1\ndefects:\n- {{scenario: a.b, affected: {span}, upstream: unreported, fails: It rained}}"
    )

    try:
        (defect,) = read_defects(file)
    except UsageError as refusal:
        assert padded(first) >= padded(fixed), refusal
    else:
        assert padded(first) < padded(fixed)
        assert defect.affects(Version(*release)) == (padded(first) <= release < padded(fixed))


GATE = st.builds(
    str.__add__,
    st.sampled_from(["", *(f"{name}:" for name in KUBE_COMPONENTS)]),
    st.from_regex(r"[A-Z][A-Za-z0-9]{0,8}", fullmatch=True),
)
WORDS = {True: ["true", "True", "TRUE", "1", "on"], False: ["false", "False", "FALSE", "0", "off"]}


@seeded(st.dictionaries(GATE, st.booleans(), max_size=5), st.data())
def test_a_gate_list_is_the_same_however_it_is_written(gates, data):
    text = data.draw(st.sampled_from(["", ","]))
    for gate, on in gates.items():
        parts = [SPACE, st.just(gate), SPACE, st.just("="), SPACE, st.sampled_from(WORDS[on]), SPACE]
        text += "".join(data.draw(st.tuples(*parts, st.sampled_from([",", ",,", " ", "\n"]))))

    assert RunConfig.from_options({"feature_gates": [text]}).cluster.gates == gates
    assert parse_gates([format_gates(gates)]) == gates


OPTIONS = [
    "kube_version",
    "feature_gates",
    "scale_volume_size",
    "scale_pods",
    "shard",
    "repeat",
    "timeout_scale",
]


@seeded(
    st.sampled_from(OPTIONS), st.text("0123456789.,=/-+: \tvAGiKeE\u0663\u00b2true", max_size=14) | st.text()
)
@example("repeat", "0\x1f")
@example("scale_pods", "1\x1f")
def test_any_text_is_taken_or_refused_with_a_fix(option, text):
    try:
        taken = RunConfig.from_options({option: [text]})
    except UsageError as refusal:
        assert str(refusal).endswith((".", "?"))
    else:
        assert taken.repeat >= 1 and taken.cluster.timeout_scale > 0
        assert parse_gates([format_gates(taken.cluster.gates)]) == taken.cluster.gates


UNITS = {"m": Fraction(1, 1000), "": 1, "k": 10**3, "M": 10**6, "G": 10**9, "e3": 10**3}
UNITS |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
AMOUNT = st.decimals(0, 200_000, places=3)


@seeded(AMOUNT, st.sampled_from(sorted(UNITS)))
def test_quantities_are_exact(amount, unit):
    assert Fraction(objects.quantity(f"{amount:f}{unit}")) == Fraction(amount) * UNITS[unit]


@seeded(
    st.decimals(0, 2000, places=1),
    st.sampled_from(["Ki", "Mi", "Gi", "M", "G"]),
    st.sampled_from(["{}{}", "{} {}", " {}{}B"]),
)
def test_a_volume_size_is_read_exactly_or_is_out_of_range(amount, unit, form):
    size, taken = Decimal(amount) * UNITS[unit], None

    with suppress(UsageError):
        written = form.format(f"{amount:f}", unit)
        taken = RunConfig.from_options({"scale_volume_size": written, "scale_pods": "1"}).rows.volume

    assert (taken and objects.quantity(taken)) == (size if 2**20 <= size <= 100 * 2**30 else None)


SLIPS = {
    "claims-bound-first",
    "pod-beside-volumes",
    "volume-given-once",
    "volume-attached-once",
    "bound-once",
    "bound-pods-not-nominated",
}
PODS = st.lists(
    st.tuples(
        st.sampled_from("ab"), st.integers(0, 3), st.booleans(), st.none() | st.sampled_from(sorted(SLIPS))
    ),
    max_size=6,
)


def history_of(pods):
    """A history of pods that are bound in turn, some with a slip; and the invariants that it breaks."""
    gates = {"ClearingNominatedNodeNameAfterBinding": True}
    history = [entry("component", name="kube-apiserver", state="running", gates=gates), node("a"), node("b")]
    broken, load = {slip for *_, slip in pods if slip}, {"a": 0, "b": 0}
    for number, (on, cpu, leaves, slip) in enumerate(pods):
        name, claimed, stored, other = f"p{number}", f"c{number}", f"v{number}", "ab"[on == "a"]
        fields = {"claims": [claimed], "cpu": cpu}
        history.append(volume(stored, other if slip == "pod-beside-volumes" else on))
        history.append(claim(claimed, None if slip == "claims-bound-first" else stored))
        nomination = {"nominatedNodeName": on} if slip == "bound-pods-not-nominated" else {}
        history += [
            *scheduled(name, on, **fields, **nomination),
            claim(claimed, stored),
            attachment(stored, on),
        ]
        if cpu and load[on] + cpu > 4:
            broken.add("nodes-not-overcommitted")
        if slip == "volume-given-once":
            history.append(claim(f"thief{number}", stored))
        if slip == "volume-attached-once":
            history.append(attachment(stored, other))
        if slip == "bound-once":
            history.append(pod(name, other, **fields))
        if leaves:
            history.append(pod(name, on, how="DELETED", **fields))
        load[on] += cpu * (not leaves)
    return history, broken


def interleaved(history, random):
    """As watches deliver it: each kind in order, and the kinds in any."""
    first, *changes = history
    turns = [change["kind"] for change in changes]
    random.shuffle(turns)
    streams = {kind: iter([each for each in changes if each["kind"] == kind]) for kind in turns}
    return [first, *(next(streams[kind]) for kind in turns)]


@seeded(PODS, st.randoms())
def test_invariants_find_exactly_the_slips_in_any_interleaving(pods, random):
    history, broken = history_of(pods)

    assert {finding.invariant for finding in check(interleaved(history, random))} == broken


@seeded(PODS, st.randoms())
def test_without_one_clock_nothing_sound_is_accused(pods, random):
    history, broken = history_of(pods)

    findings = check([entry("header", one_clock=False), *interleaved(history, random)])

    assert {finding.invariant for finding in findings} <= broken


@seeded(
    PODS, st.sampled_from(["Pod", "PersistentVolumeClaim", "PersistentVolume", "Node"]), st.integers(0, 40)
)
def test_a_gap_anywhere_never_passes(pods, kind, place):
    history, _ = history_of(pods)
    history.insert(place, entry("gap", kind=kind, reason="expired"))

    assert any(not finding.is_failure for finding in check(history))
