command: ./train.py {rate} {momentum}
space:
  rate: {loguniform: [1e-4, 0.1]}
  momentum: {uniform: [0, 0.99]}
metric: loss
max_iterations: 27
scheduler: auto
num_samples: 20
