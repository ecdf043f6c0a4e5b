# Activity against lung cancer of 4,110 compounds: the usual check of a graph kernel.
output: ../runs/nci1
views:
  compounds: {graphs: ../data/benchmarks/tu/NCI1}
analyses:
  activity:
    target: graph_label
    halves: 0
    models: [{method: graph-kernel, rounds: 6}]
