from conformance.base.logs import telling_lines


def test_a_panic_beats_errors_and_its_stack():
    log = "E1225 10:00:00 watch failed\npanic: nil pointer\n" + "\tsome/frame.go:1\n" * 200

    assert telling_lines(log) == "    panic: nil pointer"


def test_a_bad_flag_beats_the_usage_that_follows():
    assert telling_lines("Error: unknown flag: --x\n" + "  --usage\n" * 200) == "    Error: unknown flag: --x"


def test_falls_back_on_errors_then_on_the_end():
    assert telling_lines("a\ncannot listen\nb") == "    cannot listen"
    assert telling_lines("\n".join("abcdefg")).split() == list("cdefg")
    assert "nothing" in telling_lines("")
