name: campus
slurm:
  partition: batch
  max_nodes: 20
  resources: {cpus: 2, memory: 1G}
  time_limit: 4h
  idle_timeout: 5m
