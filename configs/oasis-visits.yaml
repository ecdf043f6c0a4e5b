# The MMSE at each visit of OASIS-2, from what was known at the first.
output: ../runs/oasis-visits
participants:
  file: ../data/cohorts/oasis/oasis_longitudinal.csv
  id: Subject ID
  keep: {Visit: [1, 2, 3, 4]}   # too few people came a fifth time
views:
  brain: {columns: [eTIV, nWBV]}
  background: {columns: [Age, EDUC, SES, M/F]}
analyses:
  visits:
    target: MMSE
    visit: Visit
    permutations: 0
    halves: 0
    models:
      - {method: gfl-mtfl, name: gfl-chain}
      - {method: gfl-mtfl, name: gfl-kernel, graph: kernel}
      - mtfl
      - lasso
      - ridge
