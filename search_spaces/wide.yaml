# The default space, with a larger backbone, tiles and fine-tuning: `pcsearch run --space wide`.
# docs/wide.md explains each key.
format_version: 3

backbones:
  # Also hf-hub:OWNER/NAME, or a folder such as ./my-model.
  names:
    - vit_small_patch14_dinov2.lvd142m
    - convnext_tiny.fb_in22k
    - densenet201.tv_in1k
    - vit_base_patch14_dinov2.lvd142m
  cut: [3, 4]
  head: [ridge, logistic, dense, M, T]
  pooling: [average, moments, late, pyramid, token]
  ridge_penalty: [0.1, 0.2, 0.35, 0.6, 1.0, 1.7, 3.0]
  logistic_c: [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0]
  size: 224
  tiles: [1, 2, 3]  # a side; left out where the images are too small for them
  tile_pooling: [mean, attention]
  augmentation: [none, flips+rotation+stain]

class_weights: [false, true]
stain_normalisation: false
test_flips: false

# Tried first, so that the first minute gives a useful model.
starts:
  - &first
    network: vit_small_patch14_dinov2.lvd142m
    cut: 4
    head: ridge
    pooling: late
    ridge_penalty: 0.6
    tiles: 1
    backbone_augmentation: none
    class_weights: true
  - &steady {<<: *first, backbone_augmentation: flips+rotation+stain}
  - {<<: *steady, pooling: token}
  - {<<: *steady, network: convnext_tiny.fb_in22k}
  - {<<: *first, network: vit_base_patch14_dinov2.lvd142m}
# The starts that always keep at least three quarters of the recommended model.
anchors: [2, 3]

# D is DenseNet-201's own dense block with ImageNet weights, M is MBConv, T is Transformer.
# Width and depth apply to M and T.
stage2:
  block: [D, M, T]
  width: [32, 64, 96, 128, 192, 256, 384]
  depth: {low: 1, high: 5}
stage3:
  block: [D, M, T]
  width: [64, 128, 192, 256, 384, 512, 768]
  depth: {low: 1, high: 2}
  dense_layers: [2, 4, 8, 16, 24, 48]  # where D is cut; 48 is the whole block
hybrid_head: ridge  # gives new stages a fair start; `dense` is as published

dropout: {low: 0.0, high: 0.6}
learning_rate: {low: 1e-4, high: 1e-2, log: true}            # first phase: new layers only
fine_tune_learning_rate: {low: 1e-5, high: 1e-3, log: true}  # second phase
clahe: [false, true]
augmentation: [none, flips, flips+rotation+stain]

# The training budget of each --effort.
quick:
  epochs: 4
  fine_tune_epochs: 1
  fine_tune_layers: [0, 1, 2, 4]  # how many of the last pre-trained layers; 0 skips the phase
  batch_size: 16
  schedule: cosine
  views: 4        # augmented variants of an image, used in turn; null draws one each epoch
  crop: 0.43      # a step trains on a random square of the map, of this share of its side
  max_gflop: 4    # training arithmetic for one image, over all epochs; null for no bound
  max_predict_gflop: 120
  skip_heads: [M, T]  # four epochs do not train them, and they need passes of their own
full:
  epochs: 30
  fine_tune_epochs: 8
  fine_tune_layers: [0, 2, 6, all]
  batch_size: 32
  schedule: cosine
  views: null
  max_gflop: null
