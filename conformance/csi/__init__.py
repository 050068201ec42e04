"""The real host-path driver: its command lines, and a relay on its socket."""
