# The design of Altmann and Ng's poster, on the cohort that scripts/experiments/poster.py simulates.
output: ../runs/poster
views:
  fmri:
    timeseries: ../runs/poster-inputs/{id}_{state}.npy
analyses:
  states:
    target: state
    cv: {leave_out: subject}
    permutations: 0
    bootstraps: 100
    models: [mfl, sparse-logistic, sparse-multinomial, logistic]
