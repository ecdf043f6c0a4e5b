"""Cleaning region time series."""

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError
from brainmine.numerics import projection

BUTTERWORTH_ORDER = 5
LEAST_FREEDOM = 5


def denoise(
    series: Array,
    *,
    confounds: Array,
    kept: Array,
    detrend: bool,
    high_pass: float | None,
    low_pass: float | None,
    tr: float | None,
) -> Array:
    """Fill censored frames, detrend, filter, drop those frames again, then regress confounds.

    Confounds go through the same steps, so regression cannot bring back what the filter
    removed. Nothing in a censored frame reaches the result.
    """
    if kept.sum() - confounds.shape[1] - 2 < LEAST_FREEDOM:
        raise InputError(
            f"{kept.sum()} of {len(kept)} frames are kept, too few for {confounds.shape[1]} "
            "confounds. Regress fewer `confounds`, or raise `scrub`."
        )
    frames = np.flatnonzero(kept)
    finite = np.isfinite(series[frames]).all(axis=0)
    signals = np.hstack([series[frames][:, finite], confounds[frames]], dtype=float)
    sizes = np.linalg.norm(signals, axis=0)
    times = frames
    if high_pass or low_pass:
        times = np.arange(frames[0], frames[-1] + 1)  # censored ends are cut, not extrapolated
        signals = _fill(signals, frames, times)
    if detrend:
        signals = projection.residuals(times[:, None].astype(float), signals)
    if high_pass or low_pass:
        assert tr is not None
        signals = _filter(signals, high_pass, low_pass, tr)[frames - frames[0]]
    # What is left of a constant or a pure trend is rounding error, not a signal.
    signals[:, np.linalg.norm(signals, axis=0) <= 1e-10 * sizes] = 0
    regions, regressors = np.split(signals, [finite.sum()], axis=1)
    cleaned = np.full((len(frames), series.shape[1]), np.nan)
    cleaned[:, finite] = projection.residuals(regressors, regions) if confounds.size else regions
    return cleaned


def _fill(signals: Array, frames: Array, times: Array) -> Array:
    if len(frames) == len(times):
        return signals
    from scipy.interpolate import CubicSpline

    return CubicSpline(frames, signals)(times)


def _filter(signals: Array, high_pass: float | None, low_pass: float | None, tr: float) -> Array:
    """Zero-phase Butterworth."""
    from scipy.signal import butter, sosfiltfilt

    nyquist = 0.5 / tr
    if max(high_pass or 0, low_pass or 0) >= nyquist:
        raise InputError(
            f"a TR of {tr:g} s resolves frequencies below {nyquist:g} Hz only. Lower the "
            "filter's cut-off, or correct the TR."
        )
    kind = "bandpass" if high_pass and low_pass else "highpass" if high_pass else "lowpass"
    cutoffs = [high_pass, low_pass] if kind == "bandpass" else high_pass or low_pass
    sections = butter(BUTTERWORTH_ORDER, cutoffs, kind, fs=1 / tr, output="sos")
    try:
        return sosfiltfilt(sections, signals, axis=0)
    except ValueError:
        raise InputError(
            f"{len(signals)} frames are too few to filter. Set `high_pass: null`, with no `band`."
        ) from None
