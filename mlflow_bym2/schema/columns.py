"""The columns of each frame of evidence, with their meaning. `area` is always text."""

PUBLIC = ("area", "relativity", "lower", "upper", "ln_offset")

TABLE = {
    "area": "The area's key.",
    "relativity": "The deployed factor: the one that is charged.",
    "lower": "2.5% bound of the indicated factor. Null where the method gives none.",
    "upper": "97.5% bound of the indicated factor.",
    "ln_offset": "log(relativity).",
    "indicated": "Posterior mean of the factor, rebased in each draw so that the book's total is unchanged.",
    "selected": "The factor after overrides and the significance rule, before scale, caps, bands and rounding.",
    "reason": "Why the deployed factor differs from the indicated one; null where it does not.",
    "band": "The area's group, from 1 for the lowest, where the table is banded.",
    "ln_sd": "Posterior standard deviation of the log factor.",
    "p_above_one": "Posterior probability that the factor is above 1.",
    "holds_one": "Whether the interval holds 1.0.",
    "live": "The factor that was live when this version was made; under --rebase-live, rebased to 1.",
    "holds_live": "Whether the interval holds the live factor.",
    "exposure": "Exposure over the window.",
    "claims": "Claims over the window.",
    "expected": "Claims expected by stage 1 over the window.",
    "raw_oe": "claims / expected. Null where nothing was expected.",
    "weight": "Weight in rebasing: the latest period's premium where given, else its expected claims or cost.",
    "own_share": "Weight of the area's own claims in its factor, against its neighbours' and the book's; 0 to 1.",
}

INPUTS = {
    "area": "The area's key. An area and period with no exposure has no row.",
    "period": "The period's label; the record lists them in order.",
    "peril": "The name of the peril's claims column.",
    "exposure": "Exposure; the same for each peril.",
    "expected": "Claims expected by stage 1, scaled to the total claims of this period and peril.",
    "claims": "Claim count.",
    "premium": "Premium, the same for each peril. Null where not given.",
    "amount": "Claim cost after the large-loss cap. Null, like the next five, without --amount.",
    "adjusted_amount": "That cost with each row's divided by its stage 1 severity, where there is one.",
    "excess": "Cost above the cap, which is spread back over the book.",
    "paid_claims": "Claims on rows with a cost above zero.",
    "paid_rows": "Rows of the book with a cost above zero.",
    "cost_scatter": "Sum over those rows of claims x (row's mean cost / this cell's mean cost - 1)^2, as adjusted.",
    "severity": "Stage 1's mean cost of a claim, up to a constant. Null where severity has no stage 1.",
}

AREAS = {
    "area": "The area's key.",
    "component": "Its connected component, from 0 for the largest.",
    "x": "Its centre, east, in metres where the map has a CRS. Null for a map without coordinates.",
    "y": "Its centre, north.",
    "region": "The contiguous region in which the gates and the back-test group it.",
}

EDGES = {"a": "An area.", "b": "Its neighbour. Each pair stands once."}

OUTLINES = {"area": "The area's key.", "wkb": "Its simplified polygon in the units of `x` and `y`, as WKB."}

EFFECTS = {
    "area": "The area's key.",
    "part": "The name of the part: a peril's frequency or severity.",
    "relativity": "Posterior mean of this part's factor.",
    "lower": "2.5% bound.",
    "upper": "97.5% bound.",
    "ln_sd": "Posterior standard deviation of the log factor.",
    "r_hat": "Rank-normalised split R-hat of the log factor.",
    "ess_bulk": "Bulk effective sample size.",
    "ess_tail": "The lesser effective sample size of the 5% and 95% quantiles.",
    "mcse": "Monte Carlo standard error of the mean log factor.",
}

TRACES = {
    "part": "The name of the part.",
    "parameter": "A scalar parameter, or 'energy'.",
    "chain": "The chain, from 0.",
    "draw": "The draw, from 0.",
    "value": "Its value.",
}

SUCCESSORS = {
    "old": "An id that is no longer used.",
    "new": "An area that took over from it.",
    "share": "The share of the old area that went there.",
}
