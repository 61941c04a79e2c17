format_version: 2
classes:
- cancer
- normal
label: label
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
checksums:
  model.safetensors: d5f42335e98cfcc993f772ff543ddcca0af361c12bd870653d37297359528c4e
  seen.safetensors: 510ed3b39f1cb260a5baf028fcee70e756b38633db0590457d31f8fe4222a404
candidate:
  format_version: 2
  network:
    kind: ensemble
    members:
    - format_version: 2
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
      task: null
    - format_version: 2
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
        stain_normalisation: false
        clahe: null
        normalise: imagenet
      augmentation: null
      training: null
      class_weights: false
      test_flips: false
      pretrained: null
      decision: null
      seed: 0
      task: null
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
