"""Pairs of students whose answers are alike."""

import pyarrow as pa

from scoreaudit.warehouse.schema import BOOL, DOUBLE, INT, LONG, ROOM_COLUMNS, TEST_COLUMNS, TEXT, Column, Table

_CLUSTER = Column("cluster", INT, "Students linked by flagged pairs share this number, which counts within the test.")

COPYING_PAIRS = Table(
    "copying_pairs",
    "test and ordered pair worth a look; a pair has a row each way, in the room of `copier_id`",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        Column("copier_id", TEXT, "The student whom this row's indices treat as the copier. See `direction`."),
        Column("source_id", TEXT, "The student whom they treat as the source."),
        Column(
            "source_classroom_id", TEXT, "The source's room; another one only if they were paired by session or school."
        ),
        Column(
            "items_compared", INT, "Items that both answered, less those left out. On a form, only multiple choice."
        ),
        Column("matches", INT, "Of those, the same answers."),
        Column("expected_matches", DOUBLE, "Matches expected from the copier's ability and the source's answers."),
        Column("wrong_matches", INT, "The same wrong answers."),
        Column("expected_wrong_matches", DOUBLE, "Of the matches expected, those on wrong answers."),
        Column("typed_matches", INT, "The same wrong responses to constructed items, where those are on file."),
        Column(
            "left_out",
            pa.list_(INT),
            "Positions of the copier's answers that were filled in, were rapid guesses on a bank, repeat a pattern or "
            "look tampered with. "
            "The scores and counts leave them out; the published indices do not.",
        ),
        Column(
            "s2_p", DOUBLE, "S2 (Sotaridona & Meijer 2003): wrong matches, and right ones weighted by their rarity."
        ),
        Column("s1_p", DOUBLE, "S1: the Poisson tail of the wrong matches."),
        Column("k_p", DOUBLE, "K (Holland 1996): the binomial tail of the wrong matches."),
        Column("k1_p", DOUBLE, "K, with the match rate smoothed by a line over number-wrong groups."),
        Column("k2_p", DOUBLE, "K, with the match rate smoothed by a parabola."),
        Column("omega", DOUBLE, "Omega (Wollack 1997): the matches as a z-score, under the nominal model."),
        Column("omega_p", DOUBLE, "Its normal tail."),
        Column("gbt_p", DOUBLE, "Generalised binomial test: the exact tail of the matches. The same both ways."),
        Column("conditional_gbt_p", DOUBLE, "The exact tail of the matches, given the source's answers."),
        Column("m4_p", DOUBLE, "M4 (Maynes 2014): the joint tail of right and wrong matches. The same both ways."),
        Column("copy_score", DOUBLE, "Log likelihood ratio that the copier copied the source; higher is more suspect."),
        Column("pair_score", DOUBLE, "Log likelihood ratio that either copied the other. The same both ways."),
        Column("p_value", DOUBLE, "Chance that two honest classmates have so high a `pair_score`."),
        Column(
            "q_value", DOUBLE, "Lowest false discovery rate, over all pairs tested in the test, that flags the pair."
        ),
        Column("flagged", BOOL, "The pair is too alike; it does not say who copied. Null if it could not be judged."),
        Column(
            "direction", TEXT, "If flagged: `unclear`, or `as_named` or `reversed` where one is 1,000 times likelier."
        ),
        Column("note", TEXT, "Why the pair was not judged, or else why it has no published indices."),
        _CLUSTER,
    ),
)

COPYING_CLUSTERS = Table(
    "copying_clusters",
    "test and set of students linked by flagged pairs",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        _CLUSTER,
        Column("n_students", INT, "Students in the cluster."),
        Column("n_pairs", INT, "Flagged pairs among them, each counted once."),
        Column("students", pa.list_(TEXT), "Their ids."),
        Column("pair_score", DOUBLE, "The highest among its pairs."),
        Column("q_value", DOUBLE, "The lowest among its pairs."),
    ),
)

COPYING_ROOMS = Table(
    "copying_rooms",
    "test and room in which pairs were tested",
    (
        *TEST_COLUMNS,
        *ROOM_COLUMNS,
        Column("pairs_tested", LONG, "Ordered pairs tested whose copier is in this room."),
        Column("pairs_similar", LONG, "Of those, the pairs for which copying is over 10 times likelier than not."),
        Column("similar_rate", DOUBLE, "Their share. Honest rooms have some, and it is no evidence against a teacher."),
        Column("test_similar_rate", DOUBLE, "The same share over the whole test."),
        Column("pairs_flagged", LONG, "Ordered pairs flagged. Null if the room's pairs could not be judged."),
    ),
)
