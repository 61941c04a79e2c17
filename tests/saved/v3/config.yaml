# From the study old (quick effort): trial 0, I+D+D+D1
# F1 of cancer, raw and optimistic, pooled: 100.0%
# The mean over the folds, by which trials rank: 100.0% (100.0, 100.0)
# Expected F1 of cancer on new images, which may come from the same patients: 100.0% (95% interval 63.4 to 100.0), corrected for selection.
# Colour alone predicts the label (balanced accuracy 100, chance 50). That can be true biology, or how each class was stained.
# Data: 12 images (6 cancer, 6 normal), no patient grouping
# To score it again: pcsearch cv c.yaml --data /data/noise --folds 2
format_version: 3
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
  ridge: null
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
  crop: 1.0
  validation_fraction: 0.0
  patience: null
class_weights: false
test_flips: false
pretrained: null
decision:
  temperature: 5.795
  positive: null
  threshold: null
seed: 0
task:
  label: label
  classes:
  - cancer
  - normal
  positive: cancer
  merge: {}
  unit: null
  locked: []
  searched: []
