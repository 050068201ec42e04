import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.runs import ROOT, bin_dir, conformance_run, with_fault, write_scenarios

# What a hostile pod might say, in every language that a report is written in.
HOSTILE = (
    '</pre></svg></title><img src=x onerror="document.title=1"><script>document.title=1</script>'
    "]]> [link](http://127.0.0.1:9/x) | ``` @someone [red]rich[/red] "
    "\x1b[2J\u202e\n::error::forged ##[error]x"
)
SAYS = f"""
@scenario("mine.hostile")
def hostile(world):
    '''<b>Its meaning</b>'''
    (node,) = world.nodes(1)
    pod = world.pod()
    pod.wait_bound(node)
    world.scheduler.restart()
    about = dict(kind="Pod", **{{key: pod.latest["metadata"][key] for key in ("name", "namespace", "uid")}})
    event = dict(metadata=dict(name="said"), involvedObject=about, reason="Said", message={HOSTILE!r})
    world.create({{"apiVersion": "v1", "kind": "Event", **event}})
    world.measure({HOSTILE!r}, 1)
    pod.expect_never("to say " + {HOSTILE!r}, lambda _: True)
"""
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="session")
def red_run(tmp_path_factory, programs):
    """A real run with a scheduler whose nominations get lost."""
    folder = tmp_path_factory.mktemp("red run")
    faulty = bin_dir(folder, programs, kube_scheduler=with_fault("LosesNominations"))
    chosen = ["nomination.published-during-prebind", "nomination.cleared-after-rejection", "mine.*"]
    return conformance_run(
        folder,
        ROOT / "scenarios/nomination",
        write_scenarios(folder, SAYS),
        *(f"--only={each}" for each in chosen),
        *("--bin-dir", faulty, "--timeout-scale=0.5", "-n1"),
    )


@pytest.fixture
def open_page():
    """Open a file in headless Chromium. Any other request, or any error, fails the test."""
    if not (chromium := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("Needs chromium on the PATH, or its path in CHROMIUM.")
    troubles = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)

        def opened(file, fragment="", **options):
            page = browser.new_page(**options)
            page.on("request", lambda asked: asked.is_navigation_request() or troubles.append(asked.url))
            page.on("console", lambda message: troubles.append(message.text))
            page.on("pageerror", troubles.append)
            page.goto(file.as_uri() + fragment)
            return page

        yield opened
        browser.close()
    assert not troubles
