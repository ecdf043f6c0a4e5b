# Three resting scans in MNI space: AAL's region means, and nodes discovered around its regions.
output: ../runs/network-discovery
views:
  means:
    bold: ../data/images/bold-mni/sub-{id}_lowres.nii.gz
    atlas: &aal
      image: ../data/atlases/aal/ROI_MNI_V4.nii.gz
      labels: ../data/atlases/aal/ROI_MNI_V4.txt
    denoise: {detrend: true}   # no filter, since the headers' TR is a placeholder
  discovered:
    bold: ../data/images/bold-mni/sub-{id}_lowres.nii.gz
    atlas: *aal
    denoise: {detrend: true}
    parcellation: network-discovery
