"""The public API: everything that a scenario file imports.

It is loaded on first use, so that the command can answer Ctrl-C before its slow imports.
"""

TYPE_CHECKING = False

if TYPE_CHECKING:
    from conformance._public import *  # noqa: F403
    from conformance.world import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            _load()
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        _load()
        return list(globals())

    def _load() -> None:
        from conformance import _public

        globals().update({name: getattr(_public, name) for name in ("__all__", *_public.__all__)})
