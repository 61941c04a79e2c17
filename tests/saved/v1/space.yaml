format_version: 1
image_size: 64
stage2: {block: [D, M, T], width: [16, 32], depth: 1}
stage3: {block: [D, M, T], width: [16, 32], depth: {low: 1, high: 2}, dense_layers: [1, 2]}
dropout: {low: 0, high: 0.3}
learning_rate: {low: 1e-4, high: 1e-2, log: true}
fine_tune_learning_rate: {low: 1e-5, high: 1e-4, log: true}
clahe: [false, true]
augmentation: [none, flips, flips+rotation]
quick: &budget
  {epochs: 2, fine_tune_epochs: 1, fine_tune_layers: [0, 1], batch_size: 16, schedule: cosine,
   views: 2, max_gflop: 0.1}
full: *budget
