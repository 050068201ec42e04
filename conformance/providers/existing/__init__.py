"""The `existing` provider runs scenarios on the user's own cluster, which other people use too."""
