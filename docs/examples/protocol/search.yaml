command: ./train.sh
protocol: 1
space:
  rate: {grid: [0.1, 0.5]}
