# The corner of the `paper` space in which only the head trains, for benchmarks of many searches.
stage2: {block: D, width: 32, depth: 1}
stage3: {block: D, width: 64, depth: 1, dense_layers: [4, 24]}
dropout: {low: 0.0, high: 0.6}
learning_rate: {low: 1e-4, high: 1e-2, log: true}
fine_tune_learning_rate: 1e-5
clahe: [false, true]
augmentation: [none, flips]
quick: &budget
  epochs: 4
  fine_tune_epochs: 1
  fine_tune_layers: 0
  batch_size: 32
  schedule: cosine
  views: 2
  max_gflop: 4
full: *budget
