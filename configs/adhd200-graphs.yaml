# ADHD against controls in three ADHD-200 sets of labelled brain graphs (Pan et al. 2017).
output: ../runs/adhd200-graphs
views:
  KKI: {graphs: ../data/benchmarks/adhd200_nel/KKI.nel}
  OHSU: {graphs: ../data/benchmarks/adhd200_nel/OHSU.nel}
  Peking: {graphs: ../data/benchmarks/adhd200_nel/Peking_1.nel}
analyses:
  KKI: &site
    views: KKI
    target: graph_label
    cv: {folds: 5}
    halves: 0
    mine: [{method: significant-subgraphs, support: 0.05, max_edges: 4}]
    models:
      - graph-kernel
      - {method: discriminative-subgraphs, support: 0.05, max_edges: 4}
      - {method: gaia, support: 0.05, max_edges: 4}
  OHSU: {<<: *site, views: OHSU}
  Peking: {<<: *site, views: Peking}
