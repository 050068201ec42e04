"""The pytest plugin. Its hooks are in hooks.py, so that commands can read its options without loading pytest.

PYTEST_DONT_REWRITE: the command line imports this package before pytest does.
"""

pytest_plugins = ["conformance.plugin.hooks"]
