"""What each profile adds to a world. It uses only what `conformance.world` exports, as a scenario could."""
