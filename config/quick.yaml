# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# A run that names no config file takes this one: short jobs, and half of RANDOM and COCO.
# Half of CIFAR-10 would fit into one of Hub's chunks, and leave its second worker idle.
passes: 1
min_timed_s: 1

datasets:
  random: {count: 1000}
  coco: {limit: 150}

experiments:
  fig8:
    # Without a GPU, `none` is a second repetition of the cells on which most claims rest.
    - {dataset: [random], workers: [0], consumer: [none, h100]}
    # No claim needs these, and a model on the CPU makes all libraries look alike.
    - {dataset: [cifar10], library: [pytorch, ffcv], batch_size: [32], workers: [0], consumer: [none, model], max_seconds: [2]}

run: [fig2, fig3, fig4, fig5, fig6, fig7, fig8, fig9, fig10, coco_filter, remote_filter, appendix]
