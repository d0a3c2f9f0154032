# For any scheduler with a submit command. This one is PBS's; docs/clusters.md has others.
executor: cluster-generic
cluster-generic-submit-cmd: qsub -V -l walltime=04:00:00 -l select=1:ngpus={resources.gpu} {resources.placement}
cluster-generic-cancel-cmd: qdel
jobs: 20
latency-wait: 60
default-resources:
  gpu: 0
  placement: "''"
set-resources:
  measure: &whole_node
    placement: "'-l place=excl'"
  ceiling: *whole_node
  convert: *whole_node
  ingest: *whole_node
