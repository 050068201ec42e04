"""Storage back ends: fake storage, a real CSI driver, and a StorageClass of the user's cluster."""
