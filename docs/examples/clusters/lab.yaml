name: lab
defaults:
  key: ~/.ssh/lab
head: ada@hub
nodes:
  - ada@bench
  - host: tower
    user: lab
    port: 2222
    resources: {cpus: 8, custom: {licence: 2}}
    labels: {room: basement}
    env: {DATA: /srv/data}
    setup:
      - mkdir -p ~/scratch
      - export TMPDIR=~/scratch
