import re
from pkgutil import resolve_name

from scripts.common import ROOT

UNITS = {"": 1, "MiB": 1 << 20, "GiB": 1 << 30}
CONSTANTS = {
    "Size of a study file": "pipeline.study_file:MAX_BYTES",
    "Values in it": "pipeline.study_file:MAX_NODES",
    "Levels of nesting": "pipeline.study_file:MAX_DEPTH",
    "Faults reported at once": "pipeline.faults:MOST_FAULTS",
    "Placeholders and `*` in one name of a path": "pipeline.patterns:MAX_WILDCARDS",
    "Files that `init` looks through": "pipeline.drafting.draft:MAX_FILES",
    "Size of a text file": "formats.text:MAX_BYTES",
    "Cells of a text table": "formats.tables:MAX_CELLS",
    "Size of a workbook when unpacked": "formats.workbooks:MAX_UNPACKED_BYTES",
    "Cells of a sheet": "formats.workbooks:MAX_CELLS",
    "Levels of a category": "pipeline.columns:MAX_LEVELS",
    "Different node or edge labels in a graph database": "pipeline.sources.databases:MOST_LABELS",
    "Voxels of one volume": "formats.nifti:MAX_VOXELS",
    "Volumes of one run": "formats.nifti:MAX_FRAMES",
    "Conditions of an events file": "formats.events:MAX_CONDITIONS",
    "Numbers in one file of time series": "formats.delimited:MAX_CELLS",
    "Regions of a connectivity matrix": "formats.connectomes:MAX_REGIONS",
    "Numbers in a MATLAB variable": "formats.matlab:MAX_NUMBERS",
    "Size of a MATLAB variable when unpacked": "formats.matlab:MAX_BYTES",
    "Levels of a MATLAB struct or cell": "formats.matlab:MAX_DEPTH",
    "Rows of a sparse MATLAB matrix": "formats.matlab:MAX_SPARSE_ROWS",
    "Regions of an atlas": "imaging.atlas:MAX_REGIONS",
    "Voxels of one of its volumes": "imaging.atlas:MAX_VOXELS",
    "Voxels of all its volumes": "imaging.atlas:MAX_VALUES",
    "Weights of its masks": "imaging.atlas:MAX_WEIGHTS",
    "Size of its label table": "formats.labels:MAX_BYTES",
    "Cells of its label table": "formats.labels:MAX_CELLS",
    "Voxels times maps in network discovery": "imaging.discovery:MOST_LOADINGS",
    "Samples or features of a ridge-penalised model": "methods.linear.dense:MOST_AXES",
    "Samples of a multi-view method": "methods.multiview.tuning:MOST_SAMPLES",
    "Views of `isfs`": "methods.multiview.incomplete:MOST_VIEWS",
    "Classes of an exhaustive code": "methods.sparse.output_codes:MOST_EXHAUSTIVE_CLASSES",
    "Cycles of one graph in the cyclic kernel": "numerics.graph_kernels:MOST_CYCLES",
    "Size of an edge list": "pipeline.links.edges:MOST_BYTES",
    "Meta-paths of a relation": "pipeline.links.run:MOST_PATHS",
    "Meta-paths times pairs": "pipeline.links.run:MOST_VALUES",
}


def test_the_documented_limits_are_the_codes():
    page = (ROOT / "docs/limits.md").read_text()
    rows = re.findall(r"^\| ([^|,]+?)(?:,[^|]*)? \| ([\d,]+) ?(\w*) \|", page, re.MULTILINE)
    stated = {name: int(figure.replace(",", "")) * UNITS[unit] for name, figure, unit in rows}
    assert stated == {name: resolve_name(f"brainmine.{at}") for name, at in CONSTANTS.items()}
