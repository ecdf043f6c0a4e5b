# Sparse models of ABIDE I: diagnosis from edges, and scores with their real gaps from FreeSurfer.
output: ../runs/abide-sparse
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
  freesurfer:
    table:
      - ../data/cohorts/abide/freesurfer/aseg_table.tsv
      - ../data/cohorts/abide/freesurfer/lh.aparc_table_thickness.tsv
      - ../data/cohorts/abide/freesurfer/rh.aparc_table_thickness.tsv
      - ../data/cohorts/abide/freesurfer/lh.aparc_table_area.tsv
      - ../data/cohorts/abide/freesurfer/rh.aparc_table_area.tsv
      - ../data/cohorts/abide/freesurfer/lh.aparc_table_volume.tsv
      - ../data/cohorts/abide/freesurfer/rh.aparc_table_volume.tsv
    missing: [0]   # FreeSurfer writes 0 for a structure that it could not measure
    groups: freesurfer
analyses:
  autism:
    target: DX_GROUP
    positive: 1
    site: SITE_ID
    views: fmri
    cv: {column: fold}
    models: [lasso, elastic-net, sparse-svm, cpm]
  scores:
    target: [FIQ, VIQ, PIQ, ADOS_TOTAL, ADOS_COMM, ADOS_SOCIAL, SRS_RAW_TOTAL]
    site: SITE_ID
    views: freesurfer
    cv: {folds: 5}
    permutations: 0
    halves: 0
    models: [gfgl-mtfl, mtfl, lasso, ridge]
