"""`conformance drain`, the suite's own node drainer. Of the suite, it needs only the API client."""
