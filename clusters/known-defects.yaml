schema: 1
defects: []
