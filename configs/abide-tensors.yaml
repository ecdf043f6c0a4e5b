# Autism against controls in ABIDE I, with each connectome kept as a matrix.
output: ../runs/abide-tensors
participants:
  file:
    - ../data/cohorts/abide/Phenotypic_V1_0b_preprocessed1.csv
    - ../data/cohorts/abide/folds.tsv
  id: FILE_ID
  missing: [-9999]
views:
  fmri:
    timeseries: ../data/cohorts/abide/series/{id}.npy
    atlas:
      image: ../data/atlases/aal/ROI_MNI_V4.nii.gz
      labels: ../data/atlases/aal/ROI_MNI_V4.txt
analyses:
  autism:
    target: DX_GROUP
    positive: 1
    site: SITE_ID
    cv: {column: fold}
    permutations: 0
    halves: 0
    models: [svm, stm, dusk]
