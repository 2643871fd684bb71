"""3PL and nominal fits against PyPI's mirt, in CPU seconds on one core.

Both sets of parameters are scored by one likelihood, on one grid, since the two programs use different quadratures.
"""

import argparse
import os
import time
from dataclasses import replace

from tests.stats.made_up_answers import draw
from threadpoolctl import threadpool_limits

from scoreaudit.stats.irt import fit_binary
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


if __name__ == "__main__":
    main()
