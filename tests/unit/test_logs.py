from conformance.base.logs import error_lines
from conformance.providers.kind.nodes import without_secrets


def test_a_panic_beats_errors_and_its_stack():
    log = "E1225 10:00:00 watch failed\npanic: nil pointer\n" + "\tsome/frame.go:1\n" * 200

    assert error_lines(log) == "    panic: nil pointer"


def test_a_bad_flag_beats_the_usage_that_follows():
    assert error_lines("Error: unknown flag: --x\n" + "  --usage\n" * 200) == "    Error: unknown flag: --x"


def test_falls_back_on_errors_then_on_the_end():
    assert error_lines("a\ncannot listen\nb") == "    cannot listen"
    assert error_lines("\n".join("abcdefg")).split() == list("cdefg")
    assert "nothing" in error_lines("")


def test_logs_of_kind_lose_their_secrets_and_keep_their_images():
    image = 'image="docker.io/kindest/node:v1.34.3@sha256:00"'
    proxies = '"HTTPS_PROXY=http://me:p@ss@proxy:3128" http_proxy=me:pass@proxy'
    log = f"--token abcdef.0123456789abcdef {proxies} {image}"

    assert without_secrets(log) == (
        f'--token [secret] "HTTPS_PROXY=http://[secret]@proxy:3128" http_proxy=[secret]@proxy {image}'
    )
