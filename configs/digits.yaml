# Early, intermediate and late integration of six views of 2,000 handwritten digits.
# `make reproduce ONLY=multiview` first writes the tables, with a column of IDs.
output: ../runs/digits
participants:
  file: ../runs/digits-inputs/labels.tsv
  id: id
views:
  fac: {table: ../runs/digits-inputs/fac.tsv}
  fou: {table: ../runs/digits-inputs/fou.tsv}
  kar: {table: ../runs/digits-inputs/kar.tsv}
  mor: {table: ../runs/digits-inputs/mor.tsv}
  pix: {table: ../runs/digits-inputs/pix.tsv}
  zer: {table: ../runs/digits-inputs/zer.tsv}
analyses:
  digit:
    target: digit
    cv: {folds: 3}
    permutations: 0
    halves: 0
    models:
      - {method: ridge, name: early}
      - {method: mkl, name: intermediate}
      - {method: mkl, name: uniform, rule: uniform}
      - {method: late-fusion, name: late, models: ridge}
      - {method: ridge, name: fac, views: fac}
      - {method: ridge, name: fou, views: fou}
      - {method: ridge, name: kar, views: kar}
      - {method: ridge, name: mor, views: mor}
      - {method: ridge, name: pix, views: pix}
      - {method: ridge, name: zer, views: zer}
