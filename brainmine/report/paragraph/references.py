"""The works behind the steps that every analysis shares. Methods bring their own."""

from dataclasses import dataclass, field

WORKS = {
    "combat": "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in microarray "
    "expression data using empirical Bayes methods. Biostatistics 8, 118-127.",
    "displacement": "Power JD, Barnes KA, Snyder AZ, Schlaggar BL, Petersen SE (2012). Spurious "
    "but systematic correlations in functional connectivity MRI networks arise from subject "
    "motion. NeuroImage 59, 2142-2154.",
    "patterns": "Haufe S, Meinecke F, Görgen K, Dähne S, Haynes JD, Blankertz B, Bießmann F "
    "(2014). On the interpretation of weight vectors of linear models in multivariate "
    "neuroimaging. NeuroImage 87, 96-110.",
    "permutations": "Ojala M, Garriga GC (2010). Permutation tests for studying classifier "
    "performance. Journal of Machine Learning Research 11, 1833-1863.",
    "residuals": "Freedman D, Lane D (1983). A nonstochastic interpretation of reported "
    "significance levels. Journal of Business & Economic Statistics 1, 292-298.",
    "shrinkage": "Ledoit O, Wolf M (2004). A well-conditioned estimator for large-dimensional "
    "covariance matrices. Journal of Multivariate Analysis 88, 365-411.",
    "signs": "Visuri S, Koivunen V, Oja H (2000). Sign and rank covariance matrices. Journal of "
    "Statistical Planning and Inference 91, 557-575.",
    "tangent": "Varoquaux G, Baronnet F, Kleinschmidt A, Fillard P, Thirion B (2010). Detection "
    "of brain functional-connectivity difference in post-stroke patients using group-level "
    "covariance modeling. MICCAI, 200-208.",
    "fmriprep": "Esteban O, Markiewicz CJ, Blair RW, et al. (2019). fMRIPrep: a robust "
    "preprocessing pipeline for functional MRI. Nature Methods 16, 111-116.",
    "xcp-d": "Mehta K, Salo T, Madison TJ, et al. (2024). XCP-D: a robust pipeline for the "
    "post-processing of fMRI data. Imaging Neuroscience 2, 1-26.",
}
ATLASES = {
    "aal3": "Rolls ET, Huang CC, Lin CP, Feng J, Joliot M (2020). Automated anatomical labelling "
    "atlas 3. NeuroImage 206, 116189.",
    "aal": "Tzourio-Mazoyer N, Landeau B, Papathanassiou D, et al. (2002). Automated anatomical "
    "labeling of activations in SPM using a macroscopic anatomical parcellation of the MNI MRI "
    "single-subject brain. NeuroImage 15, 273-289.",
    "difumo": "Dadi K, Varoquaux G, Machlouzarides-Shalit A, et al. (2020). Fine-grain atlases of "
    "functional modes for fMRI analysis. NeuroImage 221, 117126.",
    "dosenbach": "Dosenbach NUF, Nardos B, Cohen AL, et al. (2010). Prediction of individual brain "
    "maturity using fMRI. Science 329, 1358-1361.",
    "harvard": "Desikan RS, Ségonne F, Fischl B, et al. (2006). An automated labeling system for "
    "subdividing the human cerebral cortex on MRI scans into gyral based regions of interest. "
    "NeuroImage 31, 968-980.",
    "harvard-oxford-subcortical": "Frazier JA, Chiu S, Breeze JL, et al. (2005). Structural brain "
    "magnetic resonance imaging of limbic and thalamic volumes in pediatric bipolar disorder. "
    "American Journal of Psychiatry 162, 1256-1265.",
    "msdl": "Varoquaux G, Gramfort A, Pedregosa F, Michel V, Thirion B (2011). Multi-subject "
    "dictionary learning to segment an atlas of brain spontaneous activity. Information "
    "Processing in Medical Imaging, 562-573.",
    "power": "Power JD, Cohen AL, Nelson SM, et al. (2011). Functional network organization of the "
    "human brain. Neuron 72, 665-678.",
    "schaefer": "Schaefer A, Kong R, Gordon EM, et al. (2018). Local-global parcellation of the "
    "human cerebral cortex from intrinsic functional connectivity MRI. Cerebral Cortex 28, "
    "3095-3114.",
}
"""By an atlas's name, or else its first word."""


@dataclass
class References:
    """Numbered in the order in which they are cited."""

    cited: list[str] = field(default_factory=list)

    def cite(self, work: str) -> str:
        """`work` is a key of `WORKS`, or a whole citation."""
        if (citation := WORKS.get(work, work)) not in self.cited:
            self.cited.append(citation)
        return f"[{self.cited.index(citation) + 1}]"
