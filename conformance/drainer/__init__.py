"""The reference drainer, `conformance drain`. It needs nothing of the suite but the API client."""
