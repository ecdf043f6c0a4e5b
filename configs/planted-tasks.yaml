# Twenty related scores from regional measures, as scripts/experiments/fused.py simulates them.
output: ../runs/planted-tasks
participants: {file: ../runs/planted-tasks-inputs/scores.tsv}
views:
  anatomy: {table: ../runs/planted-tasks-inputs/measures.tsv, groups: freesurfer}
analyses:
  scores:
    target: [a1, a2, a3, a4, a5, b1, b2, b3, b4, b5, c1, c2, c3, c4, c5, d1, d2, d3, d4, d5]
    cv: {folds: 5}
    permutations: 0
    halves: 0
    models: [gfgl-mtfl, gfl-mtfl, group-mtfl, sparse-group-mtfl, mtfl, lasso, ridge]
