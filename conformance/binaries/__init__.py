"""Gets Kubernetes, etcd and kind binaries from conda-forge, official downloads, Go modules or a folder."""
