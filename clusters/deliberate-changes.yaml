schema: 1
changes: []
