format_version: 3
dropout:
  low: 0.0
  high: 0.3
  step: null
  log: false
learning_rate:
  low: 0.0001
  high: 0.01
  step: null
  log: true
fine_tune_learning_rate:
  low: 1.0e-05
  high: 0.0001
  step: null
  log: true
clahe:
- false
- true
stain_normalisation:
- false
augmentation:
- none
- flips
- flips+rotation
class_weights:
- false
test_flips:
- false
image_size: 64
starts: []
quick:
  epochs: 2
  fine_tune_epochs: 1
  fine_tune_layers:
  - 0
  - 1
  batch_size: 16
  schedule: cosine
  views: 2
  max_gflop: 0.1
  max_predict_gflop: null
  skip_heads: []
full:
  epochs: 2
  fine_tune_epochs: 1
  fine_tune_layers:
  - 0
  - 1
  batch_size: 16
  schedule: cosine
  views: 2
  max_gflop: 0.1
  max_predict_gflop: null
  skip_heads: []
hybrids: true
stage2:
  block:
  - D
  - M
  - T
  width:
  - 16
  - 32
  depth:
  - 1
stage3:
  block:
  - D
  - M
  - T
  width:
  - 16
  - 32
  depth:
    low: 1
    high: 2
    step: null
    log: false
  dense_layers:
  - 1
  - 2
backbones: null
