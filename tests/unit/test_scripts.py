"""What a scenario tells a provisioner, from one thread to another."""

import sys
import threading
from functools import partial

import pytest

from conformance.backends.storage.scripts import RESOURCE_EXHAUSTED, Scripts


def test_a_refusal_that_is_asked_for_while_another_is_given_stays():
    scripts = Scripts(hold=True)
    first = scripts.refuse("claim", RESOURCE_EXHAUSTED)
    second = scripts.refuse("claim", "Internal")

    scripts.mark_given("claim", first, None)

    assert (first.given, second.given, scripts.of("claim").refusal) == (True, False, second)


@pytest.mark.parametrize("end", [lambda scripts: scripts.release("claim"), Scripts.close])
def test_a_held_call_waits_until_its_release_or_the_end(end):
    scripts = Scripts(hold=True)
    call = threading.Thread(target=scripts.wait_due, args=["claim"], daemon=True)
    call.start()
    assert not scripts.of("claim").is_due

    end(scripts)

    call.join(60)
    assert not call.is_alive()


def test_no_release_is_lost_while_refusals_are_given(request):
    request.addfinalizer(partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(1e-6)
    scripts, claims = Scripts(hold=True), [f"claim-{number}" for number in range(200)]
    both_ready = threading.Barrier(2, timeout=60)

    def provision():
        for claim in claims:
            both_ready.wait()
            for _ in range(20):
                scripts.mark_given(claim, scripts.refuse(claim, RESOURCE_EXHAUSTED), None)

    provisioner = threading.Thread(target=provision)
    provisioner.start()
    for claim in claims:
        both_ready.wait()
        scripts.release(claim)
    provisioner.join()

    assert [claim for claim in claims if scripts.of(claim).held] == []
