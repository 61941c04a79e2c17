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
  folds: d64f08a594cc5a38
  positive class: 5feceb66ffc86f38
validation: null
candidate:
  format_version: 1
  network:
    kind: ensemble
    members:
    - format_version: 1
      network:
        kind: backbone
        model:
          name: vit_tiny_patch16_224
          architecture: vit_tiny_patch16_224
          arguments:
            img_size: 64
            depth: 4
            embed_dim: 24
        cut: 4
        top: null
        pooling: pyramid
        tile_pooling: attention
        dropout: 0.0
        logistic_c: null
      preprocessing:
        size: 64
        tiles: 2
        stain_normalisation: false
        clahe: null
        normalise: imagenet
      augmentation: null
      training:
        phases:
        - epochs: 1
          learning_rate: 0.001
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
          name: vit_tiny_patch16_224
          architecture: vit_tiny_patch16_224
          arguments:
            img_size: 64
            depth: 4
            embed_dim: 24
        cut: 2
        top:
          block: M
          depth: 1
          width: 16
        pooling: average
        tile_pooling: mean
        dropout: 0.0
        logistic_c: null
      preprocessing:
        size: 64
        tiles: 1
        stain_normalisation: false
        clahe: null
        normalise: imagenet
      augmentation: null
      training:
        phases:
        - epochs: 1
          learning_rate: 0.001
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
          name: convnext_atto
          architecture: convnext_atto
          arguments:
            depths:
            - 1
            - 1
            - 1
            - 1
            dims:
            - 16
            - 16
            - 24
            - 32
        cut: 4
        top: null
        pooling: moments
        tile_pooling: mean
        dropout: 0.0
        logistic_c: 1.0
      preprocessing:
        size: 64
        tiles: 1
        stain_normalisation: false
        clahe: null
        normalise: imagenet
      augmentation: null
      training: null
      class_weights: false
      test_flips: true
      pretrained: null
      decision: null
      seed: 0
    - format_version: 1
      network:
        kind: backbone
        model:
          name: densenet121
          architecture: densenet121
          arguments:
            block_config:
            - 1
            - 1
            - 1
            - 1
        cut: 3
        top: null
        pooling: pyramid
        tile_pooling: mean
        dropout: 0.0
        logistic_c: 1.0
      preprocessing:
        size: 64
        tiles: 1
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
    - format_version: 1
      network:
        kind: backbone
        model:
          name: swin_tiny_patch4_window7_224
          architecture: swin_tiny_patch4_window7_224
          arguments:
            embed_dim: 24
            depths:
            - 1
            - 1
            - 1
            - 1
            window_size: 2
            img_size: 64
        cut: 2
        top: null
        pooling: average
        tile_pooling: mean
        dropout: 0.0
        logistic_c: 1.0
      preprocessing:
        size: 64
        tiles: 1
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
  decision: null
  seed: 0
