# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# The paper's whole grid on the official data. It wants a GPU; two, for Figure 7 as published.
name: paper
repetitions: 3
passes: 1 # of 10 s or more

datasets:
  random: {count: 45000}
  cifar10: {if_missing: download, split: train, limit: 45000}
  coco: {if_missing: download, split: train, limit: null}

experiments:
  fig2: {dataset: [random], workers: [0], max_seconds: [10]}
  fig3: {dataset: [random], workers: [0, 2], consumer: [model]}
  # The paper stopped after 10 batches. Its estimator needs no more, but the sustained speed does.
  fig4: &cifar10 {dataset: [cifar10], batch_size: [32, 64, 128], workers: [0, 1, 2], max_seconds: [10]}
  fig5: &coco {dataset: [coco], batch_size: [1, 2, 4], workers: [0, 1, 2], max_seconds: [10]}
  fig6: &random {dataset: [random], batch_size: [16, 64, 128], workers: [0, 1, 2], max_seconds: [10]}
  fig7: {<<: *random, ranks: [1, 2]}
  fig8: {dataset: [random], workers: [0], consumer: [none, model]}
  fig9: {<<: *random, filtered: [false, true]}
  fig10:
    dataset: [random]
    library: [pytorch, torchdata, hub, deeplake, webdataset, squirrel]
    storage: [local, s3, minio]
    workers: [0]
    start: [cold]
    epochs: [2]
  appendix:
    - {<<: *cifar10, ranks: [1, 2]}
    - {<<: *cifar10, filtered: [true]}
    - {<<: *coco, ranks: [1, 2]}
    - {<<: *coco, filtered: [true]}
    - {<<: *random, ranks: [1, 2]}
    - {<<: *random, filtered: [true]}
