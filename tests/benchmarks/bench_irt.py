"""3PL, nominal and partial credit fits against PyPI's mirt, in CPU seconds on one core.

Both sets of parameters are scored by one likelihood, on one grid, since the two programs use different quadratures.
"""

import argparse
import os
import time
from dataclasses import replace

import numpy as np
from tests.stats.made_up_answers import draw
from tests.stats.made_up_banks import drawn, made_up_bank, true_chances, unaided
from threadpoolctl import threadpool_limits

from scoreaudit.stats.irt import fit_binary
from scoreaudit.stats.irt.credit_fit import fit_credit
from scoreaudit.stats.irt.options import fit_nominal
from scoreaudit.stats.irt.posterior import posterior, scored


def timed(function, *arguments, **choices):
    start = time.process_time()
    return function(*arguments, **choices), time.process_time() - start


def as_ours(model, parameters):
    if "slopes" in parameters:
        return replace(model, slope=parameters["slopes"], intercept=parameters["intercepts"])
    slope = parameters["discrimination"]
    return replace(model, slope=slope, intercept=-slope * parameters["difficulty"], guessing=parameters["guessing"])


def partial_credit(fit_mirt, students):
    """With its default of 21 nodes mirt is fastest, and with 61 it can be expected to agree."""
    rng, items = np.random.default_rng(0), np.tile(np.arange(30), (students, 1))
    bank = made_up_bank(rng, 200)
    chosen = rng.permutation(np.flatnonzero(bank.blind_guess == 0))[:30]
    bank = bank._make(field[chosen] for field in bank)
    points = drawn(rng, true_chances(bank, items, np.repeat(rng.normal(size=(students, 1)), 30, axis=1)))
    fit_credit(items[:100], points[:100], unaided(bank))  # loads the compiled kernels
    fit, seconds = timed(fit_credit, items, points, unaided(bank))
    ours, rows = fit.curves, fit.curves.rows(items, points)
    print(f"{students:,} students x 30 items of 1 to 3 points; the target is 5 times")
    print(f"GPCM scoreaudit: {seconds:.2f} s, {fit.iterations} passes, log likelihood {fit.log_likelihood:,.1f}")
    for nodes, accelerate in (21, "none"), (21, "squarem"), (61, "squarem"):
        choices = {"n_categories": (bank.max_points + 1).tolist(), "n_quadpts": nodes, "accelerate": accelerate}
        peer, peer_seconds = timed(fit_mirt, points.astype(int), "GPCM", compute_standard_errors=False, **choices)
        slope, steps = (peer.model.parameters[name] for name in ("discrimination", "steps"))
        theirs = replace(ours, slope=slope, intercepts=-slope[:, None] * steps * np.isfinite(bank.steps))
        gain = fit.log_likelihood - theirs.posterior(rows, 0.0, 1.0).log_likelihood.sum()
        print(
            f"GPCM mirt ({nodes} nodes, accelerate={accelerate}): {peer_seconds:.1f} s; scoreaudit is "
            f"{peer_seconds / seconds:.1f} times as fast, with log likelihood {gain:+.1f}, slopes within "
            f"{np.abs(slope - ours.slope).max():.4f} and intercepts within "
            f"{np.abs(theirs.intercepts - ours.intercepts).max():.4f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=100_000)
    students = parser.parse_args().students
    os.environ["RAYON_NUM_THREADS"] = "1"
    try:
        from mirt import fit_mirt
    except ImportError:
        print("Skipped: PyPI's mirt is not installed.")
        return

    answers = draw(0, students, places=50).answers
    print(f"{students:,} students x 50 items x 4 options; the target is 10 times, at no lower likelihood")
    with threadpool_limits(1):
        for name, fit, data in ("3PL", fit_binary, scored(answers)), ("NRM", fit_nominal, answers):
            model, seconds = timed(fit, answers)
            ours = posterior(data, model.log_chances()).log_likelihood.sum()
            print(f"{name} scoreaudit: {seconds:.2f} s, {model.iterations} passes, log likelihood {ours:,.1f}")
            for accelerate in "none", "squarem":
                peer, peer_seconds = timed(
                    fit_mirt, data.options.astype(int), name, compute_standard_errors=False, accelerate=accelerate
                )
                theirs = posterior(data, as_ours(model, peer.model.parameters).log_chances()).log_likelihood.sum()
                print(
                    f"{name} mirt (accelerate={accelerate}): {peer_seconds:.1f} s; scoreaudit is "
                    f"{peer_seconds / seconds:.0f} times as fast, with log likelihood {ours - theirs:+.1f}"
                )
        partial_credit(fit_mirt, students)


if __name__ == "__main__":
    main()
