schema: 1
name: local.csi.example.com
command: [my-driver, "--endpoint=unix://{socket}", "--node-id={node}", "--name={driver}", "--data={state}"]
parameters: {thin: "true"}
topology_key: csi.example.com/node
abilities: [capacity, ReadWriteOncePod]
