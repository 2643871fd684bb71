"""Copying indices for all pairs within rooms of 25, at 50 items, against R's aberrance: pairs per CPU second.

Each index is counted as aberrance counts it: ordered pairs for omega and the conditional GBT, unordered for the
symmetric GBT and M4. Both sides start from item parameters and abilities, and their p-values are compared.
"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from tests.stats.made_up_answers import draw, pairs_in_rooms
from threadpoolctl import threadpool_limits

from scoreaudit.stats.copying.number_wrong import number_wrong_indices
from scoreaudit.stats.copying.number_wrong_groups import fit_groups
from scoreaudit.stats.copying.similarity import chances_by_place, log_conditional_gbt, log_gbt, log_m4, omega
from scoreaudit.stats.irt.options import fit_nominal
from scoreaudit.stats.irt.posterior import posterior

ROOM, STUDENTS, SCORED_AT_ONCE, PEER_STUDENTS = 25, 5000, 1000, 500
# Our function, whether pairs are ordered, aberrance's function and method, and the target ratio.
INDICES = {
    "omega": (lambda *pairs: omega(*pairs).log_p, True, "detect_ac", "OMG_R", 500),
    "conditional GBT": (log_conditional_gbt, True, "detect_ac", "GBT_R", 50),
    "GBT": (log_gbt, False, "detect_as", "GBT_R", 50),
    "M4": (log_m4, False, "detect_as", "M4_R", 10),
}
PEER = """
library(aberrance)
call <- commandArgs(TRUE)
psi <- as.matrix(read.table("items.txt")); colnames(psi) <- c(paste0("lambda", 1:4), paste0("zeta", 1:4))
r <- as.matrix(read.table("options.txt")); theta <- scan("abilities.txt", quiet = TRUE)
rooms <- split(seq_along(theta), (seq_along(theta) - 1) %/% as.integer(call[3]))
one_room <- function(rows) get(call[1])(call[2], psi, xi = cbind(eta = theta[rows]), r = r[rows, ])$pval
invisible(one_room(rooms[[1]]))
used <- system.time(p <- unlist(lapply(rooms, one_room)))
cat(format(c(used[["user.self"]] + used[["sys.self"]], p), digits = 17))
"""


def has_aberrance():
    probe = ["Rscript", "-e", "library(aberrance)"]
    return bool(shutil.which("Rscript")) and subprocess.run(probe, capture_output=True).returncode == 0


def aberrance(function, method, answers, model, abilities):
    """Pairs per second, and the p-values."""
    key_last = np.argsort(answers.key, axis=1, kind="stable")  # aberrance's items have the key as their last option
    items = [np.take_along_axis(values, key_last, axis=1) for values in (model.slope, model.intercept)]
    options = key_last.argsort(axis=1)[answers.items, answers.options] + 1
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "items.txt"), np.hstack(items))
        np.savetxt(Path(folder, "options.txt"), options[:PEER_STUDENTS], fmt="%d")
        np.savetxt(Path(folder, "abilities.txt"), abilities[:PEER_STUDENTS])
        Path(folder, "peer.R").write_text(PEER)
        command = ["Rscript", "peer.R", function, method, str(ROOM)]
        printed = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout
    seconds, *p_values = map(float, printed.split())
    return len(p_values) / seconds, np.array(p_values)


def pairs_per_second(compute):
    n_pairs, calls = len(compute()), 0  # the first call compiles
    start = time.process_time()
    while time.process_time() - start < 0.5:
        compute()
        calls += 1
    return n_pairs * calls / (time.process_time() - start)


def main():
    everyone = draw(0, STUDENTS, places=50).answers
    model, answers = fit_nominal(everyone), everyone.take(slice(SCORED_AT_ONCE))
    abilities = posterior(answers, model.log_chances()).mean
    copiers, sources = pairs_in_rooms(SCORED_AT_ONCE, ROOM)
    with_peer = has_aberrance()
    if not with_peer:
        print("Skipped the comparison: no Rscript with aberrance is on PATH.")
    for name, (index, ordered, function, method, target) in INDICES.items():
        kept = ordered | (copiers < sources)
        pairs = copiers[kept], sources[kept]

        def compute(index=index, pairs=pairs):
            return index(answers, chances_by_place(answers, abilities, model.chances), *pairs)

        speed = pairs_per_second(compute)
        line = f"{name}: {speed:,.0f} pairs a second"
        if with_peer:
            peer_speed, p_values = aberrance(function, method, answers, model, abilities)
            gap = np.abs(np.sort(np.exp(compute()[: len(p_values)])) - np.sort(p_values)).max()
            line += (
                f"; aberrance {peer_speed:,.0f}; {speed / peer_speed:,.0f} times (target {target}); p within {gap:.0e}"
            )
        print(line)
    groups = fit_groups(everyone)
    speed = pairs_per_second(lambda: number_wrong_indices(groups, answers, copiers, sources).log_s2)
    print(f"S2, S1, K, K1 and K2 together, against {STUDENTS:,} students: {speed:,.0f} pairs a second")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
