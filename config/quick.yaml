# yaml-language-server: $schema=../workflow/schemas/config.schema.yaml
# A run that names no config file takes this one: short jobs, and half of RANDOM and COCO.
# Half of CIFAR-10 would fit into one of Hub's chunks, and leave its second worker idle.
passes: 1
min_timed_s: 1

datasets:
  random: {count: 1000}
  coco: {limit: 150}

# Without a GPU, `auto` means `none`. So naming `none` too gives a second repetition to the cells on which claims rest.
experiments:
  fig6:
    - {dataset: [random], workers: [0, 1, 2]}
    # Each of these has a claim of its own about workers.
    - {dataset: [random], library: [ffcv, deeplake], workers: [0, 1, 2], consumer: [none]}
  fig8:
    - {dataset: [random], workers: [0], consumer: [none, h100]}
    # No claim needs these, and a model on the CPU makes all libraries look alike.
    - {dataset: [cifar10], library: [pytorch, ffcv], batch_size: [32], workers: [0], consumer: [none, model], max_seconds: [2]}
  fig9: {dataset: [random], workers: [0], filtered: [false, true], consumer: [auto, none]}

run: [fig2, fig3, fig4, fig5, fig6, fig7, fig8, fig9, fig10, coco_filter, remote_filter, appendix]
