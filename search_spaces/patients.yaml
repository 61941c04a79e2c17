# The default space with `--unit`, where a label belongs to a patient or a slide.
# Every image passes through one frozen backbone once. What is searched is how a patient's images
# are pooled, and the linear head that reads the result. docs/wide.md explains these keys.
format_version: 3

hybrids: false
backbones:
  names: [vit_small_patch14_dinov2.lvd142m]
  head: [ridge]
  pooling: [moments, late, token]
  bag_pooling: [mean, top-k, attention]
  top_share: [0.02, 0.05, 0.1, 0.25, 0.5]  # of a bag's images, for top-k
  ridge_penalty: {low: 0.1, high: 3.0, log: true}
  size: 224

class_weights: true

starts:
  - &first
    network: vit_small_patch14_dinov2.lvd142m
    pooling: late
    bag_pooling: top-k
    top_share: 0.1
    ridge_penalty: 0.6
  - {<<: *first, bag_pooling: attention}
  - {<<: *first, bag_pooling: mean}
anchors: [1, 2]

# The rest applies only if you add heads that train in epochs.
stage2: {block: M, width: 128, depth: 1}
stage3: {block: M, width: 128, depth: 1, dense_layers: 2}
dropout: {low: 0.0, high: 0.6}
learning_rate: {low: 1e-4, high: 1e-2, log: true}
fine_tune_learning_rate: {low: 1e-5, high: 1e-3, log: true}
clahe: false
augmentation: none
quick: &budget
  {epochs: 20, fine_tune_epochs: 1, fine_tune_layers: 0, batch_size: 8, schedule: cosine, views: 4,
   max_gflop: null}
full: *budget
