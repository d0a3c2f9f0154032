# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# Every stage, library and figure on tiny data. It shows that things work; its speeds mean nothing.
name: smoke
passes: 1
min_timed_s: 0
wait_for_quiet_s: 0

datasets:
  random: {count: 160}
  cifar10: {limit: 200}
  coco: {limit: 24}

experiments:
  fig2: &all {dataset: [random], batch_size: [16], workers: [1]}
  fig3: *all
  fig4: {dataset: [cifar10], library: [pytorch], batch_size: [16, 32], workers: [0]}
  fig5: {dataset: [coco], library: [pytorch, torchdata], batch_size: [4], workers: [0]}
  fig6:
    - *all
    - {<<: *all, library: [pytorch], workers: [0]}
  fig7: {<<: *all, library: [pytorch, webdataset], ranks: [1, 2]}
  fig8: {dataset: [cifar10], library: [pytorch], batch_size: [20], workers: [0], consumer: [none, h100, model]}
  fig9: {<<: *all, library: [hub, deeplake], filtered: [false, true]}
  fig10:
    <<: *all
    library: [webdataset, squirrel]
    storage: [local, s3, minio]
    start: [cold]
    epochs: [2]
  appendix: *all
