"""The look that all figures share."""

from matplotlib.colors import LinearSegmentedColormap
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, VERMILION, GREY = "#0072B2", "#D55E00", "#8a9199"
PALETTE = (BLUE, VERMILION, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
STYLE: dict = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "legend.frameon": False,
    "text.parse_math": False,  # a `$` in a name is no formula
}
SIGNED = LinearSegmentedColormap.from_list("effect", [BLUE, "white", VERMILION])
