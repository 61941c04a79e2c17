format_version: 1
classes:
- cancer
- normal
positive: cancer
synthetic: false
training_images: 12
data_fingerprint:
  images: ebe57dbfcdffe168
  labels: fe061c06cf3de486
  groups: 8e0b0301e2b318f3
  folds: dc937b59892604f5
  positive class: 5feceb66ffc86f38
validation: null
candidate:
  format_version: 1
  network:
    kind: ensemble
    members:
    - format_version: 1
      network:
        kind: hybrid
        stage2:
          block: M
          depth: 1
          width: 32
        stage3:
          block: T
          depth: 1
          width: 32
        head_width: 256
        dropout: 0.1
      preprocessing:
        size: 64
        tiles: 1
        stain_normalisation: false
        clahe:
          clip_limit: 2.0
          grid: 8
        normalise: imagenet
      augmentation: null
      training:
        phases:
        - epochs: 2
          learning_rate: 0.003
          unfreeze: 0
        batch_size: 8
        schedule: constant
        validation_fraction: 0.0
        patience: null
      class_weights: false
      test_flips: false
      pretrained: null
      decision: null
      seed: 0
    - format_version: 1
      network:
        kind: hybrid
        stage2:
          block: T
          depth: 1
          width: 32
        stage3:
          block: D
          depth: 2
          width: null
        head_width: 256
        dropout: 0.1
      preprocessing:
        size: 64
        tiles: 1
        stain_normalisation: false
        clahe: null
        normalise: imagenet
      augmentation: null
      training:
        phases:
        - epochs: 2
          learning_rate: 0.003
          unfreeze: 0
        batch_size: 8
        schedule: constant
        validation_fraction: 0.0
        patience: null
      class_weights: false
      test_flips: false
      pretrained: null
      decision: null
      seed: 0
    - format_version: 1
      network:
        kind: backbone
        model:
          name: resnet18.a1_in1k
          architecture: resnet18.a1_in1k
          arguments: {}
        cut: 1
        top: null
        pooling: pyramid
        tile_pooling: mean
        dropout: 0.0
        logistic_c: 1.0
      preprocessing:
        size: 64
        tiles: 2
        stain_normalisation: true
        clahe: null
        normalise: imagenet
      augmentation: null
      training: null
      class_weights: false
      test_flips: true
      pretrained: null
      decision: null
      seed: 0
  preprocessing:
    size: 224
    tiles: 1
    stain_normalisation: false
    clahe: null
    normalise: imagenet
  augmentation: null
  training: null
  class_weights: false
  test_flips: false
  pretrained: null
  decision:
    temperature: 1.2
    positive: cancer
    threshold: 0.4
  seed: 0
