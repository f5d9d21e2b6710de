name: practice
head:
  resources: {cpus: 0}
nodes:
  - {name: left, resources: {cpus: 1}}
  - {name: right, resources: {cpus: 1}}
