# Early, intermediate and late integration of gene expression and lipids in 40 mice.
# `make reproduce ONLY=multiview` first writes the tables, with a column of IDs.
output: ../runs/nutrimouse
participants:
  file: ../runs/nutrimouse-inputs/labels.tsv
  id: id
views:
  gene: {table: ../runs/nutrimouse-inputs/gene.tsv}
  lipid: {table: ../runs/nutrimouse-inputs/lipid.tsv}
analyses:
  diet:
    target: diet
    cv: {folds: 4}
    permutations: 0
    halves: 0
    models:
      - {method: ridge, name: early}
      - {method: mkl, name: intermediate}
      - {method: mkl, name: uniform, rule: uniform}
      - {method: late-fusion, name: late, models: ridge}
      - {method: ridge, name: gene, views: gene}
      - {method: ridge, name: lipid, views: lipid}
