"""Storage back ends: fake, the host-path driver, and a class of the user's cluster."""
