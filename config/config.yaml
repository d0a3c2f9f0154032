# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# The default: every figure of the paper at a small size, offline, on two cores.
# Your own file is merged over this one; without one, quick.yaml is. config/README.md describes every key.
name: quick
libraries: [pytorch, torchdata, ffcv, hub, deeplake, webdataset, squirrel]
repetitions: 1

datasets:
  random: {kind: random, count: 2000, filter: ["0", "13"]}
  cifar10: {kind: cifar10, path: data/raw/cifar10, if_missing: standin, limit: 10000, filter: [dog, truck]}
  coco: {kind: coco, path: data/raw/coco, if_missing: standin, limit: 300, filter: [pizza, couch, cat]}

storage:
  local: {kind: local}
  # The round trips that the paper measured to AWS S3, and to a MinIO over Wi-Fi.
  s3: {kind: minio, rtt_ms: 17.3, jitter_ms: 1.3}
  minio: {kind: minio, rtt_ms: 59.2, jitter_ms: 58.5}

experiments:
  fig2: {dataset: [random], workers: [0]}
  fig3: {dataset: [random], workers: [0, 2]}
  fig4: &fig4 {dataset: [cifar10], batch_size: [32, 64, 128], workers: [2]}
  fig5: &fig5 {dataset: [coco], batch_size: [1, 2, 4], workers: [2]}
  fig6: &fig6 {dataset: [random], workers: [0, 1, 2]}
  fig7: &fig7 {dataset: [random], workers: [1], ranks: [1, 2]}
  fig8:
    - {dataset: [random], workers: [0], consumer: [none, h100], max_seconds: [2]}
    - {dataset: [cifar10], batch_size: [32], workers: [0], consumer: [none, model], max_seconds: [2]}
  # No workers: over a short filtered epoch, their start-up would pass for a cost of filtering.
  fig9: &fig9 {dataset: [random], workers: [0], filtered: [false, true]}
  fig10: &fig10
    dataset: [random]
    library: [hub, deeplake, webdataset, squirrel]
    storage: [local, s3, minio]
    workers: [0]
    start: [cold]
    epochs: [2]
  # For the claims that filtering is free on COCO, and that a filter saves no traffic.
  coco_filter: {<<: *fig9, dataset: [coco], library: [torchdata, webdataset], batch_size: [4]}
  remote_filter: {<<: *fig10, storage: [s3], filtered: [false, true]}
  appendix: [*fig4, *fig5, *fig6, *fig7, *fig9]
