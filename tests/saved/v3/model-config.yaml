format_version: 3
classes:
- cancer
- normal
label: label
merge: {}
unit: null
scale:
  magnifications: []
  mpp: []
  fields: []
positive: cancer
synthetic: false
training_images: 8
data_fingerprint:
  images: fa19a476c425d8e2
  labels: 86cbe270bb057220
  groups: 44895845f8e72fe8
  folds: dc937b59892604f5
  positive class: 5feceb66ffc86f38
validation: null
licences: []
checksums:
  familiar.safetensors: 6a96527594972e0e73b707153670b93b6656ed1f18b099034bbe7ed5f493c592
  model.safetensors: 862916ec0a0dacfcf769654494ffbdf59a215068818ee40ef23f1e700f51c974
  seen.safetensors: 6c5b4cc5c7a70fbca1015d06998e37705ed8f17a9aa8a21bbc5bdc40b4356398
candidate:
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
