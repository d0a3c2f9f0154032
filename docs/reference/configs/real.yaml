# The paper's figures and claims: the default experiments, on the real CIFAR-10 and COCO in data/raw/.
name: real
repetitions: 5
passes: 2

datasets:
  cifar10: {if_missing: fail}
  coco: {if_missing: fail}

experiments:
  # A model on the CPU would hide every loader, so an emulated accelerator takes its place.
  fig8: {dataset: [random], workers: [0], consumer: [none, h100]}

run: [fig2, fig3, fig4, fig5, fig6, fig7, fig8, fig9, fig10, coco_filter, remote_filter, appendix]
