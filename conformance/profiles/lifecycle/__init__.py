"""Work that is in flight while components restart."""
