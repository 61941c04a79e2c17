format_version: 2
network:
  kind: hybrid
  stage2:
    block: D
    depth: 12
    width: null
  stage3:
    block: D
    depth: 1
    width: null
  head_width: 256
  dropout: 0.0024082258724883007
preprocessing:
  size: 64
  tiles: 1
  stain_normalisation: false
  clahe:
    clip_limit: 2.0
    grid: 8
  normalise: imagenet
augmentation:
  flips: true
  rotation: null
  stain: false
  views: 2
training:
  phases:
  - epochs: 2
    learning_rate: 0.007680311658391397
    unfreeze: 0
  - epochs: 1
    learning_rate: 4.24172598820542e-05
    unfreeze: 1
  batch_size: 16
  schedule: cosine
  validation_fraction: 0.0
  patience: null
class_weights: false
test_flips: false
pretrained: null
decision:
  temperature: 1.166
  positive: null
  threshold: null
seed: 0
task:
  label: label
  classes:
  - cancer
  - normal
  positive: cancer
  locked: []
  searched: []
